// Null, stale and mistaken handles, on one thread and on several.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 3000 };

static offhand_stream stream;

static void bad_handles_are_named(void) {
    offhand_view view = new_ints(stream, 0, 1);
    EXPECT(offhand_last_error()[0] == 0);
    FAILS(offhand_stream_synchronize(NULL), INVALID_HANDLE, "a stream was expected, but the handle is null");
    FAILS(offhand_stream_synchronize((offhand_stream)view.buffer), INVALID_HANDLE, "is of a buffer");
    FAILS(offhand_free((offhand_buffer)stream), INVALID_HANDLE, "is of a stream");
    FAILS(offhand_free(view.data), INVALID_HANDLE, "is not a handle");
    FAILS(offhand_event_synchronize((offhand_event)UINTPTR_MAX), INVALID_HANDLE, "is not a handle");
    FAILS(offhand_free(NULL), INVALID_HANDLE, "offhand_free: ");
    FAILS(offhand_stream_destroy(NULL), INVALID_HANDLE, "null");
    FAILS(offhand_event_destroy(NULL), INVALID_HANDLE, "null");
    FAILS(offhand_module_destroy(NULL), INVALID_HANDLE, "null");
    FAILS(offhand_kernel_destroy(NULL), INVALID_HANDLE, "null");
    FAILS(offhand_launch_over(stream, NULL, 1, NULL, 0), INVALID_HANDLE, "a kernel");

    // The next buffer has the same slot and the same address.
    OK(offhand_free(view.buffer));
    offhand_view next = new_ints(stream, 0, 1);
    FAILS(offhand_free(view.buffer), INVALID_HANDLE, "has been destroyed");
    FAILS(offhand_fill(stream, &view, &(int){1}), INVALID_HANDLE, "has been destroyed");
    HOLDS(stream, next, 0);
    OK(offhand_free(next.buffer));
}

static void null_pointers_are_named(void) {
    offhand_view view = offhand_view_of(&(int){0}, OFFHAND_I32, 1);
    offhand_module module;
    FAILS(offhand_stream_create(OFFHAND_HOST, NULL), INVALID_ARGUMENT, "the result is null");
    FAILS(offhand_copy(stream, NULL, &view), INVALID_ARGUMENT, "`source` is null");
    FAILS(offhand_copy(stream, &view, NULL), INVALID_ARGUMENT, "`destination` is null");
    FAILS(offhand_fill(stream, &view, NULL), INVALID_ARGUMENT, "`value` is null");
    FAILS(offhand_allocate(stream, 0, OFFHAND_U8, 1, NULL, &view), INVALID_ARGUMENT, "`shape` is null");
    FAILS(offhand_compile(OFFHAND_HOST, NULL, NULL, 0, &module), INVALID_ARGUMENT, "`source` is null");
    FAILS(offhand_host_task(stream, NULL, NULL), INVALID_ARGUMENT, "`task` is null");
    FAILS(offhand_launch(stream, NULL, NULL, NULL, 0), INVALID_ARGUMENT, "`geometry` is null");
}

static _Atomic(offhand_view *) newest;
static atomic_int freed;

// Each thread makes buffers, and uses and frees whichever is the newest.
static void *race(void *views) {
    EXPECT(offhand_last_error()[0] == 0);
    for (int round = 0; round < ROUNDS; round++) {
        offhand_view *own = (offhand_view *)views + round;
        *own = new_ints(stream, OFFHAND_UNINITIALIZED, 1);
        newest = own;
        if (round % 4 == 0) sched_yield();
        offhand_view *any = newest;
        int status = offhand_fill(stream, any, &round);
        EXPECT(status == OFFHAND_OK || status == OFFHAND_INVALID_HANDLE);
        freed += offhand_free(any->buffer) == OFFHAND_OK;
        freed += offhand_free(own->buffer) == OFFHAND_OK;
    }
    return NULL;
}

static void racing_threads_free_each_buffer_once(void) {
    static offhand_view views[THREADS][ROUNDS];
    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++) EXPECT(!pthread_create(&threads[at], NULL, race, views[at]));
    for (int at = 0; at < THREADS; at++) EXPECT(!pthread_join(threads[at], NULL));
    offhand_memory_stats stats;
    OK(offhand_stream_synchronize(stream));
    OK(offhand_device_memory(offhand_default_device(), &stats));
    EXPECT(freed == THREADS * ROUNDS && stats.live_bytes == 0);
}

enum { INTS = 1 << 20, DOWNLOADS = 40 };
static _Atomic bool is_over;

static void *keep_filling(void *view) {
    offhand_stream own = new_stream();
    for (int value = 1; !is_over; value++) {
        OK(offhand_fill(own, view, &value));
        OK(offhand_stream_synchronize(own));
    }
    OK(offhand_stream_destroy(own));
    return NULL;
}

static void a_download_sees_one_whole_fill_of_another_thread(void) {
    static int seen[INTS];
    offhand_view view = new_ints(stream, OFFHAND_MEMORY_DEVICE, INTS);
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, keep_filling, &view));
    for (int round = 0; round < DOWNLOADS; round++) {
        OK(offhand_download(stream, &view, seen, sizeof seen));
        EXPECT(!memcmp(seen, seen + 1, sizeof seen - sizeof *seen));
    }
    is_over = true;
    EXPECT(!pthread_join(thread, NULL));
    OK(offhand_free(view.buffer));
}

static void exit_handler_can_still_call(void) {
    OK(offhand_stream_destroy(stream));
    EXPECT(offhand_stream_destroy(stream) == OFFHAND_INVALID_HANDLE && offhand_last_error()[0] != 0);
}

int main(void) {
    atexit(exit_handler_can_still_call);
    stream = new_stream();
    bad_handles_are_named();
    null_pointers_are_named();
    racing_threads_free_each_buffer_once();
    a_download_sees_one_whole_fill_of_another_thread();
}
