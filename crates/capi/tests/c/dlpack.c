// Who owns a tensor at each step. The test against NumPy covers layouts.
#include <time.h>

#include "check.h"

// The start of DLPack's versioned struct.
struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *);
    uint64_t flags;
    void *data;
};

static void (*real_deleter)(struct DLManagedTensorVersioned *);
static _Atomic int deletions;

static void count_deletion(struct DLManagedTensorVersioned *tensor) {
    deletions++;
    real_deleter(tensor);
}

static int fill_with_fives(offhand_stream stream, void *view) {
    return offhand_fill(stream, view, &(int){5});
}

static void a_graph_holds_an_import(offhand_stream stream) {
    offhand_view own = new_ints(stream, 0, 2), imported;
    struct DLManagedTensorVersioned *tensor;
    offhand_graph graph;
    int64_t consumer;
    OK(offhand_dlpack_stream(stream, &consumer));
    OK(offhand_dlpack_export(stream, &own, consumer, 0, &tensor));
    real_deleter = tensor->deleter, tensor->deleter = count_deletion, deletions = 0;
    OK(offhand_dlpack_import(stream, tensor, &imported));
    OK(offhand_capture(stream, fill_with_fives, &imported, &graph));
    OK(offhand_free_and_wait(imported.buffer));
    OK(offhand_replay(stream, graph));
    HOLDS(stream, own, 5, 5);
    EXPECT(deletions == 0);
    OK(offhand_graph_destroy(graph));
    for (time_t start = time(NULL); deletions == 0;) EXPECT(time(NULL) - start < 60);
}

int main(void) {
    offhand_stream stream = new_stream(), other = new_stream();
    offhand_view all = new_ints(stream, 0, 4), back = slice(all, 0, 2, 4), imported;
    offhand_dlpack_place place;
    OK(offhand_dlpack_device(&all, &place));
    EXPECT((place.device_type == 1) == (offhand_default_device() == OFFHAND_HOST));

    int64_t consumer;
    struct DLManagedTensorVersioned *tensor;
    struct DLManagedTensor *legacy;
    OK(offhand_dlpack_stream(other, &consumer));
    OK(offhand_fill(stream, &back, &(int){3}));
    OK(offhand_dlpack_export_legacy(stream, &back, consumer, 0, &legacy));
    back.flags = OFFHAND_READ_ONLY;
    FAILS(offhand_dlpack_export_legacy(stream, &back, consumer, 0, &legacy), UNSUPPORTED, "read-only");
    OK(offhand_dlpack_export(stream, &back, consumer, 0, &tensor));
    EXPECT(tensor->major == 1 && tensor->flags == 1 && tensor->data == back.data);
    OK(offhand_free(all.buffer));
    real_deleter = tensor->deleter, tensor->deleter = count_deletion;

    FAILS(offhand_dlpack_import(other, NULL, &imported), INVALID_ARGUMENT, "null");
    FAILS(offhand_dlpack_import(NULL, tensor, &imported), INVALID_HANDLE, "null");
    FAILS(offhand_dlpack_import(other, tensor, NULL), INVALID_ARGUMENT, "null");
    tensor->major = 2;
    FAILS(offhand_dlpack_import(other, tensor, &imported), UNSUPPORTED, "DLPack 2.");
    tensor->major = 1;

    OK(offhand_dlpack_import(other, tensor, &imported));
    EXPECT(imported.data == back.data && imported.flags == OFFHAND_READ_ONLY);
    HOLDS(other, imported, 3, 3);
    imported.flags = 0;
    FAILS(offhand_fill(other, &imported, &(int){4}), INVALID_ARGUMENT, "read-only");
    EXPECT(deletions == 0);
    OK(offhand_free_and_wait(imported.buffer));
    EXPECT(deletions == 1);

    OK(offhand_dlpack_import_legacy(other, legacy, &imported));
    OK(offhand_fill(other, &imported, &(int){4}));
    HOLDS(stream, imported, 4, 4);
    OK(offhand_free(imported.buffer));

    a_graph_holds_an_import(stream);
}
