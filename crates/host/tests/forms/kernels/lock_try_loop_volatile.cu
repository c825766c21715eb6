// Every thread takes a lock in a loop that tries until it is done.
__global__ void k(const int* in, int* out) {
  volatile int* total = out + 1;
  for (bool done = false; !done;)
    if (atomicCAS(out, 0, 1) == 0) { total[0] = total[0] + 1; __threadfence(); atomicExch(out, 0); done = true; }
}
