// The compiler's options, overloads, occupancy and cooperative launches.
#include "check.h"

// The fake compilers turn each option that they are given into a macro.
static const char *OPTIONS =
    "__global__ void k(float*) {}\n"
    "__global__ void k(int* x) {\n"
    "    x[0] = __cplusplus >= 202002, x[1] = RAW;\n"
    "#if defined(__FAKE_use_fast_math) || defined(__FAKE_fgpu_flush_denormals_to_zero)\n"
    "    x[2] = 1;\n"
    "#endif\n"
    "#if defined(__FAKE_generate_line_info) || defined(__FAKE_gline_tables_only)\n"
    "    x[3] = 1;\n"
    "#endif\n"
    "#ifdef __FAKE_maxrregcount_40\n"
    "    x[4] = 1;\n"
    "#endif\n"
    "}\n";

static const char *TOGETHER =
    "#include <cooperative_groups.h>\n"
    "__global__ void __launch_bounds__(64) k(int* x) {\n"
    "    __shared__ int seen[64];\n"
    "    seen[threadIdx.x] = cooperative_groups::this_grid().is_valid();\n"
    "    __syncthreads();\n"
    "    if (threadIdx.x == 0 && blockIdx.x == 0) *x = seen[63] * gridDim.x;\n"
    "}\n";

static int device;
static offhand_stream stream;

static offhand_kernel compiled(const char *source, const char *name, const char **options, size_t count) {
    offhand_module module;
    offhand_kernel kernel;
    OK(offhand_compile(device, source, options, count, &module));
    OK(offhand_module_kernel(module, name, &kernel));
    return kernel;
}

static offhand_view reported(const char **options, size_t count) {
    offhand_view x = new_ints(stream, 0, 5);
    offhand_kernel kernel = compiled(OPTIONS, "k(int*)", options, count);
    OK(offhand_launch_over(stream, kernel, 1, &(offhand_argument)OFFHAND_VIEW(&x), 1));
    return x;
}

static void options_reach_their_compiler(const char *id) {
    int cuda = strncmp(id, "cuda", 4) == 0, rocm = strncmp(id, "rocm", 4) == 0, raw = cuda + 2 * rocm;
    const char *options[] = {"--raw=host:-DRAW=0", "--raw=cuda:-DRAW=1", "--raw=rocm:-DRAW=2", "--std=c++20",
                             "--fast-math",        "--line-info",        "--register-limit=40"};
    HOLDS(stream, reported(options, 3), 0, raw, 0, 0, 0);
    HOLDS(stream, reported(options, 5), 1, raw, cuda || rocm, 0, 0);
    HOLDS(stream, reported(options, 7), 1, raw, cuda || rocm, cuda || rocm, cuda);

    offhand_module module;
    const char *bad[] = {"--std=c++11", "--register-limit=8", "--register-limit=x", "--raw=metal:-x"};
    const char *causes[] = {"c++11", "from 16 to 255", "limit=x", "metal"};
    for (int at = 0; at < 4; at++) FAILS(offhand_compile(device, OPTIONS, bad + at, 1, &module), INVALID_ARGUMENT, causes[at]);
}

static void a_cooperative_grid_is_as_large_as_what_is_resident(bool is_host) {
    offhand_kernel kernel = compiled(TOGETHER, "k", NULL, 0);
    offhand_kernel_info info;
    OK(offhand_kernel_describe(kernel, &info));
    EXPECT(info.threads_per_block == 64 && (info.registers == 0) == is_host);

    uint32_t blocks;
    FAILS(offhand_kernel_resident_blocks(kernel, 65, 0, &blocks), INVALID_LAUNCH, "65");
    OK(offhand_kernel_resident_blocks(kernel, 64, 0, &blocks));
    offhand_view x = new_ints(stream, 0, 1);
    const offhand_argument argument = OFFHAND_VIEW(&x);
    offhand_geometry geometry = {1, {blocks + 1}, {64}, 0};
    int status = offhand_launch_cooperative(stream, kernel, &geometry, &argument, 1);
    // With no clang, the CPU has none.
    if (is_host && status == OFFHAND_UNSUPPORTED && strstr(offhand_last_error(), "clang")) return;
    FAILS(status, INVALID_LAUNCH, "at once");
    geometry.grid[0] = 3;
    OK(offhand_launch_cooperative(stream, kernel, &geometry, &argument, 1));
    int found;
    OK(offhand_download(stream, &x, &found, sizeof found));
    // A fake GPU may run the plain form, whose grids are never valid.
    EXPECT(found == 3 || (!is_host && found == 0));
}

int main(void) {
    offhand_device_info info;
    device = offhand_default_device(), stream = new_stream();
    OK(offhand_device_describe(device, &info));
    options_reach_their_compiler(info.id);
    a_cooperative_grid_is_as_large_as_what_is_resident(device == OFFHAND_HOST);

    size_t before, after;
    OK(offhand_device_free_bytes(device, &before));
    new_ints(stream, 0, 16 << 20);
    OK(offhand_device_free_bytes(device, &after));
    EXPECT(before <= info.memory_bytes && after <= before - (64 << 20));
}
