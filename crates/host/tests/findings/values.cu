__global__ void through_a_maximum(PARAMETERS) {
  __shared__ float tile[64];
  if (T < 60) tile[T] = x[T];
  __syncthreads();
  float most = 0;
  for (int i = 0; i < 16 * four; ++i) most = fmaxf(most, tile[i]);  // unwritten
  y[I] = most;  // unwritten
}

__global__ void in_a_branch(PARAMETERS) {
  if (fresh[I] > 0)  // unwritten
    atomicAdd(y, 1);
}

__global__ void in_an_address(PARAMETERS) {
  int index = fresh[I];  // unwritten
  y[I] = x[index];  // unwritten
}

__global__ void through_shared_memory_and_a_shuffle(PARAMETERS) {
  __shared__ int tile[64];
  tile[T] = T == 5 ? fresh[0] * 3 : 0;  // unwritten
  __syncthreads();
  int other = __shfl_xor_sync(~0u, tile[63 - T], 1);
  if (T == 59) y[I] = other;  // unwritten
}

__global__ void under_an_atomic(PARAMETERS) {
  atomicAdd(fresh, 1);  // unwritten
}

__global__ void in_a_local_array(PARAMETERS) {
  int own[8];
  for (int i = 0; i < four; ++i) own[i] = i;
  y[I] = own[T % 8] + 1;  // unwritten
}

__global__ void in_a_variable(PARAMETERS) {
  int sum;  // unwritten
  for (int i = 0; i < four; ++i) sum += x[i];
  y[I] = sum;  // unwritten
}

__global__ void from_a_division_by_zero(PARAMETERS) {
  y[I] = four / x[I];  // unwritten
}

struct alignas(8) Padded { int number; char letter; };
__global__ void padding_is_copied(PARAMETERS) {
  __shared__ Padded tile[64];
  Padded own;
  own.number = T, own.letter = 'a';
  tile[T] = own;
  __syncthreads();
  ((Padded*)fresh)[I] = tile[63 - T];
  __syncthreads();
  Padded other = ((Padded*)fresh)[I ^ 1];
  y[I] = other.number + other.letter;
}

__global__ void values_are_thrown_away(PARAMETERS) {
  __shared__ float tile[64];
  if (T < 40) tile[T] = x[T];
  __syncthreads();
  float value = sinf(tile[T]) + expf(fresh[I] * 0.5f) * (T >= 64);
  value = sinf(tile[T]) + (T < 40 ? 0 : value);
  value += __shfl_xor_sync(~0u, value, 1);
  int quotient = four / (40 - x[T]);
  y[I] = T < 40 ? value + quotient : 0;
}

__global__ void a_field_is_set_in_an_unwritten_word(PARAMETERS) {
  __shared__ struct { unsigned low : 3, high : 29; } tile[64];
  tile[T].low = T;
  __syncthreads();
  y[I] = tile[63 - T].low + 1;
}

__global__ void past_a_local_array(PARAMETERS) {
  int first[4], second[4];
  for (int i = 0; i < 4; ++i) second[i] = x[i];
  for (int i = 0; i <= four; ++i) first[i] = x[i];  // out-of-bounds
  y[I] = first[T % 4] + second[T % 4];
}

__global__ void past_an_array_that_fits_in_registers(PARAMETERS) {
  int own[4], sum = 0;
  for (int i = 0; i <= 4; ++i) own[i] = x[i];  // out-of-bounds
  for (int* each = own; each < &own[4]; ++each) sum += *each;
  y[I] = sum;
}

__global__ void past_a_shared_array_that_is_only_read(PARAMETERS) {
  __shared__ int first[64], second[64];
  first[T] = second[T] = x[T];
  __syncthreads();
  y[I] = first[T + 1] + second[63 - T];  // out-of-bounds
}

__global__ void one_word_of_a_skewed_vector(PARAMETERS) {
  int4 all = *(const int4*)(x + 1);  // misaligned
  y[I] = all.x + all.w;
}

__global__ void from_an_array_with_no_store(PARAMETERS) {
  __shared__ float tile[64];
  y[I] = fmaxf(tile[T], 1);  // unwritten
}

__global__ void past_a_local_array_in_an_unrolled_loop(PARAMETERS) {
  int own[2][2], sum = 0;
  for (int i = 0; i <= 2; ++i) own[i][1] = x[I + i];  // out-of-bounds
  for (int i = 0; i < 2; ++i) sum += own[i][1];
  y[I] = sum;
}

struct alignas(8) Pair { int low, high; };
__global__ void one_field_of_a_word_is_compared(PARAMETERS) {
  __shared__ Pair tile[64];
  tile[T].high = x[I] - 9;
  __syncthreads();
  Pair other = tile[63 - T];
  if (other.high < 0) atomicAdd(y, 1);
}

struct alignas(4) Key { short kind, value; };
__global__ void two_fields_are_compared_at_once(PARAMETERS) {
  __shared__ Key tile[64];
  tile[T].kind = x[I] % 2;
  if (x[I] % 2) tile[T].value = 3;
  __syncthreads();
  Key other = tile[63 - T];
  if (other.kind == 1 && other.value == 3) atomicAdd(y, 1);
}

__global__ void an_unwritten_sign_is_compared(PARAMETERS) {
  __shared__ int tile[64];
  ((short*)tile)[2 * T] = T;
  __syncthreads();
  if (tile[63 - T] < 0) atomicAdd(y, 1);  // unwritten
}

__global__ void only_a_product_with_zero_is_written(PARAMETERS) {
  y[I] = fresh[I] * (x[four] - 4);
  y[512 + I] = fresh[512 + I] * x[four];  // unwritten
}

__global__ void into_the_next_array_by_a_shared_address(PARAMETERS) {
  __shared__ int first[64], second[64];
  first[T] = second[T] = x[T];
  __syncthreads();
  unsigned value, next = __cvta_generic_to_shared(first) + 4 * T + 4;
  asm volatile("ld.shared.u32 %0, [%1];" : "=r"(value) : "r"(next));  // out-of-bounds
  y[I] = value + second[63 - T];
}
