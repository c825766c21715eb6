// Compiling and launching.
#include "check.h"

static const char *SOURCE =
    "struct Step { int scale, offset, unused; };\n"
    "__global__ void apply(const int* from, int* to, Step step, int* const* table, unsigned n) {\n"
    "    extern __shared__ int shared[];\n"
    "    unsigned i = blockIdx.y * blockDim.x + threadIdx.x;\n"
    "    if (i >= n) return;\n"
    "    shared[threadIdx.x] = (from ? from[i] : DEFAULT) * step.scale + step.offset;\n"
    "    to[i] = shared[threadIdx.x];\n"
    "    if (table) table[0][i] = -to[i];\n"
    "}\n";

static offhand_stream stream;
static offhand_kernel apply;
static offhand_view from, to;
static const int STEP[3] = {2, 1, 0};
static const unsigned COUNT = 4;
static const offhand_geometry GEOMETRY = {2, {1, 2}, {2, 1}, 8};
static const offhand_argument GOOD[] = {
    OFFHAND_VIEW(&from), OFFHAND_VIEW(&to), OFFHAND_VALUE(OFFHAND_STRUCT(sizeof STEP), STEP),
    OFFHAND_VIEW(NULL),  OFFHAND_VALUE(OFFHAND_U32, &COUNT),
};

static int launch_with(size_t index, offhand_argument replacement) {
    offhand_argument arguments[5];
    memcpy(arguments, GOOD, sizeof GOOD);
    arguments[index] = replacement;
    return offhand_launch(stream, apply, &GEOMETRY, arguments, 5);
}

static offhand_argument value(offhand_type type, const void *pointer) {
    return (offhand_argument)OFFHAND_VALUE(type, pointer);
}

static void compilers_errors_reach_the_caller(int device) {
    offhand_module module;
    offhand_kernel kernel;
    const char *option = "-O3";
    FAILS(offhand_compile(device, SOURCE, &option, 1, &module), INVALID_ARGUMENT, "-O3");
    FAILS(offhand_compile_file(device, "no such.cu", NULL, 0, &module), NOT_FOUND, "no such.cu");
    OK(offhand_compile(device, SOURCE, NULL, 0, &module));
    FAILS(offhand_module_kernel(module, "apply", &kernel), COMPILE_FAILED, "DEFAULT");
    OK(offhand_module_destroy(module));
}

static void images_load_where_they_fit(int device) {
    const char ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry idle() { ret; }";
    offhand_device_info info;
    offhand_module module;
    OK(offhand_device_describe(device, &info));
    FAILS(offhand_load(device, ptx, 60, &module), INVALID_IMAGE, "");
    if (strncmp(info.id, "cuda", 4) == 0) {
        offhand_kernel idle;
        OK(offhand_load(device, ptx, strlen(ptx), &module));
        OK(offhand_module_kernel(module, "idle", &idle));
    } else if (strncmp(info.id, "rocm", 4) == 0) {
        FAILS(offhand_load(device, ptx, strlen(ptx), &module), INVALID_IMAGE, "compute_80");
    }
}

static void arguments_and_geometry_are_checked(void) {
    int on_host[4];
    offhand_view view = to;
    const offhand_argument pointer = OFFHAND_VIEW(&view);
    FAILS(offhand_launch(stream, apply, &GEOMETRY, GOOD, 4), ARGUMENT_MISMATCH, "takes 5 arguments");
    FAILS(launch_with(4, value(OFFHAND_I32, &COUNT)), ARGUMENT_MISMATCH, "given i32");
    FAILS(launch_with(2, value(OFFHAND_STRUCT(8), STEP)), ARGUMENT_MISMATCH, "8 bytes");
    FAILS(launch_with(1, value(OFFHAND_U64, &to.data)), ARGUMENT_MISMATCH, "argument 1");
    FAILS(launch_with(4, value(OFFHAND_U32, NULL)), INVALID_ARGUMENT, "argument 4");
    FAILS(launch_with(4, (offhand_argument){0}), INVALID_ARGUMENT, "kind of argument");
    FAILS(launch_with(4, pointer), ARGUMENT_MISMATCH, "argument 4");
    view.type = OFFHAND_F32;
    FAILS(launch_with(1, pointer), ARGUMENT_MISMATCH, "array of float32");
    view = to, view.flags = OFFHAND_READ_ONLY;
    FAILS(launch_with(1, pointer), ARGUMENT_MISMATCH, "read-only");
    view = to, view.shape[0] = 5;
    FAILS(launch_with(1, pointer), OUT_OF_BOUNDS, "argument 1");
    view = offhand_view_of(on_host, OFFHAND_I32, 4);
    FAILS(launch_with(0, pointer), INACCESSIBLE, "upload it first");
    view = new_ints(stream, 0, 4);
    OK(offhand_free(view.buffer));
    FAILS(launch_with(0, pointer), INVALID_HANDLE, "argument 0");

    offhand_geometry geometry = GEOMETRY;
    geometry.block[0] = 1 << 20;
    FAILS(offhand_launch(stream, apply, &geometry, GOOD, 5), INVALID_LAUNCH, "1048576 threads");
    geometry.dimensions = 0;
    FAILS(offhand_launch(stream, apply, &geometry, GOOD, 5), INVALID_LAUNCH, "0 dimensions");
    OK(offhand_launch_over(stream, apply, 0, GOOD, 5));
    HOLDS(stream, to, 0, 0, 0, 0);
}

static void null_pointers_and_raw_pointers_are_passed(void) {
    OK(launch_with(0, (offhand_argument)OFFHAND_VIEW(NULL)));
    HOLDS(stream, to, 21, 21, 21, 21);
    offhand_view raw = offhand_view_of(from.data, OFFHAND_I32, 4);
    raw.flags = OFFHAND_READ_ONLY;
    OK(launch_with(0, (offhand_argument)OFFHAND_VIEW(&raw)));
    HOLDS(stream, to, 3, 5, 7, 9);
}

static void passed_and_declared_views_order_other_streams(void) {
    offhand_view target = new_ints(stream, 0, 4), copy = new_ints(stream, 0, 4), table;
    OK(offhand_allocate(stream, 0, OFFHAND_U64, 0, NULL, &table));
    OK(offhand_upload(stream, &target.data, sizeof target.data, &table));
    OK(offhand_stream_synchronize(stream));
    // Enough declarations to pass the number of handles that a call can hold one by one.
    offhand_argument arguments[100];
    for (int index = 0; index < 100; index++) {
        arguments[index] = index < 5 ? GOOD[index] : (offhand_argument)OFFHAND_READS(&from);
    }
    arguments[3] = (offhand_argument)OFFHAND_VIEW(&table);
    arguments[5] = (offhand_argument)OFFHAND_WRITES(&target);

    sem_t *gate = shut(stream);
    OK(offhand_launch(stream, apply, &GEOMETRY, arguments, 100));
    OK(offhand_kernel_destroy(apply));
    offhand_stream reader = new_stream(), writer = new_stream();
    OK(offhand_copy(reader, &target, &copy));
    OK(offhand_fill(writer, &from, &(int){0}));
    bool idle[2];
    OK(offhand_stream_is_idle(reader, &idle[0]));
    OK(offhand_stream_is_idle(writer, &idle[1]));
    EXPECT(!idle[0] && !idle[1]);
    sem_post(gate);
    HOLDS(reader, copy, -3, -5, -7, -9);
}

int main(void) {
    int device = offhand_default_device();
    offhand_module module;
    stream = new_stream();
    OK(offhand_compile(device, SOURCE, (const char *[]){"-DDEFAULT=10"}, 1, &module));
    OK(offhand_module_kernel(module, "apply", &apply));
    OK(offhand_module_destroy(module));
    from = new_ints(stream, 0, 4), to = new_ints(stream, 0, 4);
    OK(offhand_upload(stream, (int[]){1, 2, 3, 4}, 16, &from));

    compilers_errors_reach_the_caller(device);
    images_load_where_they_fit(device);
    arguments_and_geometry_are_checked();
    null_pointers_and_raw_pointers_are_passed();
    passed_and_declared_views_order_other_streams();
}
