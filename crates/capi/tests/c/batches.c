// Variables, copy_many and graphs.
#include "check.h"

static offhand_stream stream;
static offhand_kernel add;
static offhand_view step, total, history;

static void variables_are_ordered_with_launches(void) {
    offhand_module module;
    offhand_view wrong;
    OK(offhand_compile(offhand_default_device(),
                       "__constant__ int step;\n__device__ int total[2] = {40, 7};\n"
                       "__global__ void add() { total[0] += step; }",
                       NULL, 0, &module));
    OK(offhand_module_kernel(module, "add", &add));
    FAILS(offhand_module_variable(module, "step", OFFHAND_F32, &wrong), ARGUMENT_MISMATCH, "holds int");
    FAILS(offhand_module_variable(module, "stop", OFFHAND_I32, &wrong), NOT_FOUND, "stop");
    OK(offhand_module_variable(module, "step", OFFHAND_I32, &step));
    OK(offhand_module_variable(module, "total", OFFHAND_I32, &total));
    OK(offhand_module_destroy(module));

    offhand_stream other = new_stream();
    sem_t *gate = shut(other);
    OK(offhand_fill(other, &step, &(int){2}));
    OK(offhand_launch(stream, add, &(offhand_geometry){1, {1}, {1}, 0}, NULL, 0));
    sem_post(gate);
    HOLDS(stream, total, 42, 7);
}

static void many_copies_are_all_made_or_none(void) {
    int host[] = {8, 9};
    offhand_view pages = new_ints(stream, OFFHAND_MEMORY_DEVICE, 6);
    OK(offhand_upload(stream, (int[]){1, 2, 0, 0, 0, 0}, 6 * sizeof(int), &pages));
    offhand_view from[] = {slice(pages, 0, 0, 2), offhand_view_of(host, OFFHAND_I32, 2)};
    offhand_view to[] = {slice(pages, 0, 4, 6), slice(pages, 0, 3, 5)};
    FAILS(offhand_copy_many(stream, from, to, 2), OVERLAP, "");
    to[1] = slice(pages, 0, 1, 3);
    FAILS(offhand_copy_many(stream, from, to, 2), OVERLAP, "");
    to[1] = slice(pages, 0, 2, 3);
    FAILS(offhand_copy_many(stream, from, to, 2), SHAPE_MISMATCH, "pair 1");
    FAILS(offhand_copy_many(stream, NULL, to, 2), INVALID_ARGUMENT, "sources");
    OK(offhand_copy_many(stream, NULL, NULL, 0));
    HOLDS(stream, pages, 1, 2, 0, 0, 0, 0);
    to[1] = slice(pages, 0, 2, 4);
    OK(offhand_copy_many(stream, from, to, 2));
    HOLDS(stream, pages, 1, 2, 8, 9, 1, 2);

    // Columns interleave, and share no element.
    from[0] = slice(pages, 0, 0, 2), to[0] = slice(pages, 0, 1, 3);
    from[0].pitches[0] = to[0].pitches[0] = 4 * sizeof(int);
    from[1] = slice(pages, 0, 3, 4), to[1] = slice(pages, 0, 2, 3);
    OK(offhand_copy_many(stream, from, to, 2));
    HOLDS(stream, pages, 1, 1, 9, 9, 1, 1);
    OK(offhand_free(pages.buffer));
}

static int record(offhand_stream given, void *result) {
    OK(offhand_launch(given, add, &(offhand_geometry){1, {1}, {1}, 0}, NULL, 0));
    FAILS(offhand_stream_synchronize(given), NOT_CAPTURABLE, "");
    OK(offhand_copy(given, &total, &history));
    return *(int *)result;
}

static void a_graph_runs_only_when_replayed(void) {
    offhand_graph graph;
    history = new_ints(stream, OFFHAND_MEMORY_DEVICE, 2);
    FAILS(offhand_capture(stream, record, &(int){5}, &graph), TASK_FAILED, "returned 5");
    OK(offhand_capture(stream, record, &(int){0}, &graph));
    HOLDS(stream, history, 0, 0);
    OK(offhand_kernel_destroy(add));
    OK(offhand_free(total.buffer));
    OK(offhand_replay(stream, graph));
    OK(offhand_fill(stream, &step, &(int){100}));
    OK(offhand_replay(stream, graph));
    OK(offhand_graph_destroy(graph));
    HOLDS(stream, history, 144, 7);
    FAILS(offhand_replay(stream, graph), INVALID_HANDLE, "destroyed");
}

int main(void) {
    stream = new_stream();
    variables_are_ordered_with_launches();
    many_copies_are_all_made_or_none();
    a_graph_runs_only_when_replayed();
}
