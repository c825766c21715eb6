// Offhand: GPU kernels and memory on NVIDIA, AMD or the CPU. See docs/c.md.
//
// A function that returns `int` gives OFFHAND_OK or an offhand_status, unless it says otherwise;
// offhand_last_error() then has the message. A source comes before its destination. Any thread
// may make any call.
//
// Generated from crates/capi/src by `OFFHAND_BLESS=1 cargo test -p offhand-capi header`.

#ifndef OFFHAND_H
#define OFFHAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// From dlpack.h, which this header does not need.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

// The offhand_type of `lanes` numbers: OFFHAND_VECTOR(OFFHAND_F32, 4) is float4.
#define OFFHAND_VECTOR(type, lanes) \
  ((offhand_type)((lanes) > 0xffff ? 0 : ((type) & 0xffffu) | ((offhand_type)(lanes) << 16)))
// The offhand_type of any other element of up to 65535 bytes: OFFHAND_STRUCT(sizeof(particle)).
#define OFFHAND_STRUCT(bytes) OFFHAND_VECTOR(3 | (8 << 8), bytes)

// Initialisers of an offhand_argument.
#define OFFHAND_VALUE(type, pointer) {OFFHAND_ARGUMENT_VALUE, (type), (pointer), NULL}
#define OFFHAND_VIEW(view) {OFFHAND_ARGUMENT_VIEW, 0, NULL, (view)}
#define OFFHAND_READS(view) {OFFHAND_ARGUMENT_READS, 0, NULL, (view)}
#define OFFHAND_WRITES(view) {OFFHAND_ARGUMENT_WRITES, 0, NULL, (view)}

// The device number of the CPU. GPUs are numbered from 0.
#define OFFHAND_HOST -1

// What offhand_default_device returns when it fails.
#define OFFHAND_INVALID_DEVICE -4

// Python's `stream=None`.
#define OFFHAND_DLPACK_NONE -2

// The size of an offhand_ipc_name.
#define OFFHAND_IPC_NAME_BYTES 120

// An option of offhand_allocate: pad each row, so that all start at addresses that suit the device.
#define OFFHAND_PITCHED 256

// An option of offhand_allocate: do not zero the elements.
#define OFFHAND_UNINITIALIZED 512

// The most dimensions that a view has.
#define OFFHAND_MAX_RANK 8

// A flag of a view: nothing may write through it.
#define OFFHAND_READ_ONLY 1

// A flag of a view that has no buffer: it is in host memory, so no driver need be asked what it is.
#define OFFHAND_HOST_MEMORY 2

// What a call returns.
typedef enum {
  // Success.
  OFFHAND_OK = 0,
  // A handle is null, has been destroyed, or is of another kind.
  OFFHAND_INVALID_HANDLE = 1,
  // A value makes no sense here, or a pointer is null.
  OFFHAND_INVALID_ARGUMENT = 2,
  // A backend, device or compiler is missing or unusable.
  OFFHAND_UNAVAILABLE = 3,
  // Offhand or the device cannot do this.
  OFFHAND_UNSUPPORTED = 4,
  // Two sizes or shapes that must be equal are not.
  OFFHAND_SHAPE_MISMATCH = 5,
  // A view or a range reaches outside its memory.
  OFFHAND_OUT_OF_BOUNDS = 6,
  // A size does not fit in the address space.
  OFFHAND_OVERFLOW = 7,
  // An address or a pitch is not aligned for its element type.
  OFFHAND_MISALIGNED = 8,
  // Elements that must be disjoint are not.
  OFFHAND_OVERLAP = 9,
  // The processor that would touch this memory cannot reach it.
  OFFHAND_INACCESSIBLE = 10,
  // No memory is left.
  OFFHAND_OUT_OF_MEMORY = 11,
  // The compiler rejected a kernel. The message holds its log.
  OFFHAND_COMPILE_FAILED = 12,
  // A kernel image is damaged, or is not for this device.
  OFFHAND_INVALID_IMAGE = 13,
  // No kernel, file or allocation goes by that name or address.
  OFFHAND_NOT_FOUND = 14,
  // The arguments of a launch do not fit the kernel's parameters.
  OFFHAND_ARGUMENT_MISMATCH = 15,
  // A grid, block or shared-memory size is past a limit.
  OFFHAND_INVALID_LAUNCH = 16,
  // A kernel failed while it ran.
  OFFHAND_KERNEL_FAILED = 17,
  // A host task made a call that could wait or reach a driver.
  OFFHAND_IN_HOST_TASK = 18,
  // The device failed for good, and takes no more work in this process.
  OFFHAND_DEVICE_LOST = 19,
  // Any other failure of a driver or the operating system.
  OFFHAND_DRIVER_FAILED = 20,
  // A bug in Offhand.
  OFFHAND_INTERNAL_ERROR = 21,
  // A native task, or the function that a capture runs, returned an error.
  OFFHAND_TASK_FAILED = 22,
  // A call that cannot be recorded in a graph was made in a capture.
  OFFHAND_NOT_CAPTURABLE = 23,
} offhand_status;

// Where a buffer lives, and so who may touch it.
typedef enum {
  // The device's own memory. The host reaches it only by copying.
  OFFHAND_MEMORY_DEVICE = 0,
  // Page-locked host memory, which devices copy to and from asynchronously.
  OFFHAND_MEMORY_PINNED = 1,
  // Pinned memory that stays coherent while a kernel runs.
  OFFHAND_MEMORY_COHERENT = 2,
  // Memory that migrates between the host and devices on demand.
  OFFHAND_MEMORY_MANAGED = 3,
  // Device memory in a driver's allocation of its own.
  OFFHAND_MEMORY_EXPORTABLE = 4,
} offhand_memory;

// What an offhand_argument is.
typedef enum {
  // `*value`, of `type`, for a parameter that is passed by value.
  OFFHAND_ARGUMENT_VALUE = 1,
  // The first element of `view`, or a null pointer if `view` is NULL. The kernel reads the view,
  // and may write it unless the parameter points to const.
  OFFHAND_ARGUMENT_VIEW = 2,
  // Not passed: the kernel reads `view` through a pointer that it finds elsewhere.
  OFFHAND_ARGUMENT_READS = 3,
  // Not passed: the kernel may read and write `view` in that way.
  OFFHAND_ARGUMENT_WRITES = 4,
} offhand_argument_kind;

// Who made an allocation.
typedef enum {
  // Offhand allocated it.
  OFFHAND_ORIGIN_OURS = 0,
  // The program allocated it, and Offhand pinned it.
  OFFHAND_ORIGIN_REGISTERED = 1,
  // Another library owns it.
  OFFHAND_ORIGIN_FOREIGN = 2,
  // It is ordinary host memory, or is not allocated.
  OFFHAND_ORIGIN_UNKNOWN = 3,
} offhand_origin;

// Never defined: a handle is not an address.
typedef struct offhand_buffer_tag offhand_buffer_tag;

// Never defined: a handle is not an address.
typedef struct offhand_event_tag offhand_event_tag;

// Never defined: a handle is not an address.
typedef struct offhand_export_tag offhand_export_tag;

// Never defined: a handle is not an address.
typedef struct offhand_graph_tag offhand_graph_tag;

// Never defined: a handle is not an address.
typedef struct offhand_interop_tag offhand_interop_tag;

// Never defined: a handle is not an address.
typedef struct offhand_kernel_tag offhand_kernel_tag;

// Never defined: a handle is not an address.
typedef struct offhand_module_tag offhand_module_tag;

// Never defined: a handle is not an address.
typedef struct offhand_stream_tag offhand_stream_tag;

// A queue of work on one device. Offhand orders any two uses of the same bytes of which one writes,
// whichever streams they are on. Once its work has failed, a stream returns that error for good.
typedef offhand_stream_tag *offhand_stream;

// The owner of an allocation, or of an imported tensor.
typedef offhand_buffer_tag *offhand_buffer;

// The type of an element: one of the constants OFFHAND_BOOL to OFFHAND_C128, an OFFHAND_VECTOR or
// an OFFHAND_STRUCT. It is DLPack's `code | bits << 8 | lanes << 16`.
typedef uint32_t offhand_type;

// An array of elements. It is plain data: copy it, and edit it to slice, stride or transpose. Each
// call checks it, and against its buffer if it has one.
typedef struct {
  // The first element. The host may not touch device memory through it.
  void *data;
  // The buffer that holds the elements; or NULL for any other memory, which the caller keeps
  // allocated until the work on it is done.
  offhand_buffer buffer;
  // The type of the elements.
  offhand_type type;
  // OFFHAND_READ_ONLY and OFFHAND_HOST_MEMORY, or 0.
  uint32_t flags;
  // The number of dimensions.
  size_t rank;
  // The extents, slowest dimension first.
  size_t shape[OFFHAND_MAX_RANK];
  // The bytes from one element to the next along each dimension.
  size_t pitches[OFFHAND_MAX_RANK];
} offhand_view;

// What a device is, and the largest launch that it takes.
typedef struct {
  // Such as "cuda:0".
  char id[16];
  // Its product name.
  char name[256];
  // What its kernels are compiled for, such as "sm_90".
  char architecture[64];
  // The size of its memory.
  size_t memory_bytes;
  // The most shared memory that one block can have.
  size_t shared_bytes;
  // Multiprocessors, compute units or cores.
  uint32_t compute_units;
  // Threads that run in step.
  uint32_t warp_size;
  // The most threads in one block.
  uint32_t threads_per_block;
  // The most threads along x, y and z of a block.
  uint32_t block[3];
  // The most blocks along x, y and z of a grid.
  uint32_t grid[3];
} offhand_device_info;

// What a device's memory is being used for.
typedef struct {
  // In live buffers.
  size_t live_bytes;
  // Held besides: for later buffers, or until queued work is done with it.
  size_t cached_bytes;
} offhand_memory_stats;

// DLPack's `DLDevice`.
typedef struct {
  // A `DLDeviceType`.
  int32_t device_type;
  // The driver's number for the GPU, or 0.
  int32_t device_id;
} offhand_dlpack_place;

// The point that a stream's queue had reached when the event was recorded.
typedef offhand_event_tag *offhand_event;

// Recorded work. It keeps alive every buffer and kernel that it uses.
typedef offhand_graph_tag *offhand_graph;

// Plain bytes that name an export to another process. They are what Rust's `open_ipc` takes.
typedef struct {
  // Send them by any means.
  uint8_t bytes[OFFHAND_IPC_NAME_BYTES];
} offhand_ipc_name;

// A view that other processes can open. It holds the memory.
typedef offhand_export_tag *offhand_export;

// A kernel file on one device.
typedef offhand_module_tag *offhand_module;

// A kernel that is ready to launch on one device.
typedef offhand_kernel_tag *offhand_kernel;

// What a kernel takes of its device.
typedef struct {
  // The shared memory that it declares.
  size_t static_shared_bytes;
  // The most threads in one of its blocks.
  uint32_t threads_per_block;
  // The registers of each thread, or 0 on the host.
  uint32_t registers;
} offhand_kernel_info;

// The shape of a launch. A size of 0 launches nothing.
typedef struct {
  // 1, 2 or 3: how many entries of `grid` and `block` count.
  size_t dimensions;
  // Blocks along x, y and z.
  size_t grid[3];
  // Threads of a block along x, y and z.
  size_t block[3];
  // The `extern __shared__` memory of each block.
  size_t shared_bytes;
} offhand_geometry;

// One argument of a kernel. OFFHAND_VALUE, OFFHAND_VIEW, OFFHAND_READS and OFFHAND_WRITES
// initialise it. What it points to is needed only during the call.
typedef struct {
  // An offhand_argument_kind.
  int kind;
  // The type of `*value`.
  offhand_type type;
  // For OFFHAND_ARGUMENT_VALUE.
  const void *value;
  // For the other kinds.
  const offhand_view *view;
} offhand_argument;

// What is known of the allocation that holds an address.
typedef struct {
  // An offhand_origin. If it is OFFHAND_ORIGIN_UNKNOWN, `device` is OFFHAND_HOST and the rest is 0.
  int origin;
  // The number of the device that owns it.
  int device;
  // An offhand_memory.
  int memory;
  // Its first byte.
  void *base;
  // Bytes from `base` to the address.
  size_t offset;
  // Its size in bytes.
  size_t size;
  // The address as the host sees it, or NULL if the host may not touch it.
  void *host_address;
  // The address as kernels see it.
  void *device_address;
} offhand_pointer_info;

// OpenMP's `omp_interop_t`, of which NULL is `omp_interop_none`. offhand_omp.h has the constants
// for its routines, and their standard names.
typedef offhand_interop_tag *offhand_interop;

#define OFFHAND_BOOL 67590

#define OFFHAND_I8 67584

#define OFFHAND_I16 69632

#define OFFHAND_I32 73728

#define OFFHAND_I64 81920

#define OFFHAND_U8 67585

#define OFFHAND_U16 69633

#define OFFHAND_U32 73729

#define OFFHAND_U64 81921

#define OFFHAND_F16 69634

#define OFFHAND_BF16 69636

#define OFFHAND_F32 73730

#define OFFHAND_F64 81922

// A complex number of two floats.
#define OFFHAND_C64 81925

// A complex number of two doubles.
#define OFFHAND_C128 98309

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Queues a copy between two views of equal type and shape, at any pitches, in any memory of any
// devices. Views that overlap are refused.
//
// Ordinary host memory is finished with when the call returns: a source of up to 1 MiB is staged,
// and otherwise the call waits. With pinned memory it never does.
int offhand_copy(offhand_stream stream,
                 const offhand_view *source,
                 const offhand_view *destination);

// offhand_copy from each of `count` sources to its destination, in no order among themselves.
// Small contiguous pieces cost a constant number of driver calls together.
//
// No destination may overlap another view. If any pair is refused, nothing is copied.
int offhand_copy_many(offhand_stream stream,
                      const offhand_view *sources,
                      const offhand_view *destinations,
                      size_t count);

// offhand_copy with no stream. It follows the queued work on the two views, and waits for the copy.
int offhand_copy_and_wait(int device, const offhand_view *source, const offhand_view *destination);

// offhand_copy between two pointers, in any memory. The source comes first, unlike memcpy's.
int offhand_copy_bytes(offhand_stream stream, const void *source, void *destination, size_t bytes);

// offhand_copy from packed host memory. `bytes` must be the size of the destination's elements.
int offhand_upload(offhand_stream stream,
                   const void *source,
                   size_t bytes,
                   const offhand_view *destination);

// offhand_copy to packed host memory, and a wait for it. `bytes` must be the size of the source's
// elements.
int offhand_download(offhand_stream stream,
                     const offhand_view *source,
                     void *destination,
                     size_t bytes);

// Queues the setting of each element to `*value`, which has the view's type. Padding is left alone.
int offhand_fill(offhand_stream stream, const offhand_view *destination, const void *value);

// The number of GPUs, NVIDIA's first. Like OpenMP, it does not count the host.
int offhand_device_count(void);

// The number of the device that OFFHAND_DEVICE names, else of the first GPU, else OFFHAND_HOST.
//
// If that device is missing, or a GPU is present but unusable, it returns OFFHAND_INVALID_DEVICE.
// A call that is given that number fails, with the reason.
int offhand_default_device(void);

// The number of the device with an id such as "cuda:1", "rocm" or "host".
int offhand_device_find(const char *id, int *device);

// Describes a device.
int offhand_device_describe(int device, offhand_device_info *info);

// Lets the kernels of `device` take any buffer of `peer`. Copies never need it.
int offhand_device_enable_access(int device, int peer);

// Reports on a device's pool.
int offhand_device_memory(int device, offhand_memory_stats *stats);

// How much of a device's memory is free. What its pool has cached counts as taken.
int offhand_device_free_bytes(int device, size_t *bytes);

// Gives a device's cached memory back to its driver.
int offhand_device_trim(int device);

// What `__dlpack_device__` returns for a view.
int offhand_dlpack_device(const offhand_view *view, offhand_dlpack_place *place);

// Describes a view for another library, and holds its buffer until the tensor's deleter runs.
//
// `consumer_stream` is the `stream` argument of `__dlpack__`. That stream is made to wait for the
// work so far on `stream` and on the view; with OFFHAND_DLPACK_NONE and memory that the host can
// touch, this call waits instead. `device_type` is 0, or the `DLDeviceType` of `dl_device`.
int offhand_dlpack_export(offhand_stream stream,
                          const offhand_view *view,
                          int64_t consumer_stream,
                          int32_t device_type,
                          struct DLManagedTensorVersioned **tensor);

// offhand_dlpack_export, for a consumer from before DLPack 1.0. A read-only view is refused.
int offhand_dlpack_export_legacy(offhand_stream stream,
                                 const offhand_view *view,
                                 int64_t consumer_stream,
                                 int32_t device_type,
                                 struct DLManagedTensor **tensor);

// The `stream` argument to give a producer's `__dlpack__`, for memory on this stream's GPU. On the
// host it is OFFHAND_DLPACK_NONE.
int offhand_dlpack_stream(offhand_stream stream, int64_t *argument);

// Takes over another library's tensor, with no copy, and gives a view of all of it. Work on the
// view, on any stream, follows what the producer has put ahead of `stream`.
//
// Free `view->buffer`; the deleter then runs once the queued work is done. After a failure the
// tensor is still the caller's to delete.
int offhand_dlpack_import(offhand_stream stream,
                          struct DLManagedTensorVersioned *tensor,
                          offhand_view *view);

// offhand_dlpack_import, from a producer from before DLPack 1.0.
int offhand_dlpack_import_legacy(offhand_stream stream,
                                 struct DLManagedTensor *tensor,
                                 offhand_view *view);

// Creates an event for the work queued so far. If `timed`, it also takes the device's time.
int offhand_event_record(offhand_stream stream, bool timed, offhand_event *event);

// Ends the handle. Waits for it that are already queued still work.
int offhand_event_destroy(offhand_event event);

// Whether the work before an event has finished.
int offhand_event_is_done(offhand_event event, bool *done);

// Waits for the work before an event.
int offhand_event_synchronize(offhand_event event);

// Waits for two timed events of one device, and gives the time between them.
int offhand_event_elapsed(offhand_event start, offhand_event end, double *seconds);

// Calls `record(stream, context)`, and gives the work that it queued as a graph, without running
// that work. If `record` returns anything but 0, there is no graph, and the status is
// OFFHAND_TASK_FAILED. It must not throw.
//
// All that this thread queues meanwhile on the stream's device is recorded. A call that cannot be,
// such as one that waits, returns OFFHAND_NOT_CAPTURABLE. Ordinary host memory of up to 1 MiB is
// copied into the graph, and more is refused; any other memory is read again at each replay.
int offhand_capture(offhand_stream stream,
                    int (*record)(offhand_stream stream, void *context),
                    void *context,
                    offhand_graph *graph);

// Queues a graph's work. It is ordered against all other uses of the graph's buffers.
int offhand_replay(offhand_stream stream, offhand_graph graph);

// Ends the handle. It does not wait, and queued replays still run.
int offhand_graph_destroy(offhand_graph graph);

// Waits for the queued work on a packed view of OFFHAND_MEMORY_EXPORTABLE, or on a GPU of
// OFFHAND_MEMORY_DEVICE, and names it for other processes. Keep `exported` until they have all
// freed their buffers. Offhand does not order work between processes.
int offhand_ipc_export(const offhand_view *view, offhand_ipc_name *name, offhand_export *exported);

// Ends the handle, and with it the export's hold on the memory.
int offhand_export_destroy(offhand_export exported);

// Opens what another process exported from a device of the same backend, as a flat array of
// elements of the same size. Free `view->buffer`.
int offhand_ipc_open(int device,
                     const offhand_ipc_name *name,
                     offhand_type type,
                     offhand_view *view);

// Takes CUDA or HIP C++, for any device. The compiler runs when a kernel is asked for.
//
// `options` has `count` strings, each "-DNAME", "-DNAME=VALUE", "-IFOLDER", "--fast-math",
// "--line-info", "--std=c++17", "--std=c++20", "--register-limit=N" or "--raw=BACKEND:OPTION".
int offhand_compile(int device,
                    const char *source,
                    const char *const *options,
                    size_t count,
                    offhand_module *module);

// offhand_compile, from a file. `#include` looks in its folder first.
int offhand_compile_file(int device,
                         const char *path,
                         const char *const *options,
                         size_t count,
                         offhand_module *module);

// Loads PTX, a cubin, a fat binary, an AMD code object or an offload bundle, with no compiler. The
// image must be as its compiler wrote it; only its structure is checked.
int offhand_load(int device, const void *image, size_t bytes, offhand_module *module);

// Ends the handle. The module's kernels stay valid.
int offhand_module_destroy(offhand_module module);

// A kernel, by its name in C++: "saxpy", "blas::scale<float, 4>", or for an overload
// "blur(const float*, int)". The first request compiles it.
int offhand_module_kernel(offhand_module module, const char *name, offhand_kernel *kernel);

// Describes a kernel.
int offhand_kernel_describe(offhand_kernel kernel, offhand_kernel_info *info);

// How many blocks of this many threads, and this much dynamic shared memory, the whole device runs
// at once.
int offhand_kernel_resident_blocks(offhand_kernel kernel,
                                   uint32_t threads,
                                   size_t shared_bytes,
                                   uint32_t *blocks);

// Ends the handle. Launches that are already queued still run.
int offhand_kernel_destroy(offhand_kernel kernel);

// A `__device__` or `__constant__` variable, by its name in C++, as a flat array of `type`. Copies
// and fills of it are ordered with the module's launches. Free `view->buffer`, which keeps the
// module loaded.
int offhand_module_variable(offhand_module module,
                            const char *name,
                            offhand_type type,
                            offhand_view *view);

// Queues a kernel, after checking the number and the types of the arguments against its parameters,
// and the geometry against the limits. It is ordered against all other uses of its views.
//
// The kernel must touch no memory but those views.
int offhand_launch(offhand_stream stream,
                   offhand_kernel kernel,
                   const offhand_geometry *geometry,
                   const offhand_argument *arguments,
                   size_t count);

// offhand_launch with all the blocks running at once, as `grid.sync()` needs. The grid may have at
// most offhand_kernel_resident_blocks.
int offhand_launch_cooperative(offhand_stream stream,
                               offhand_kernel kernel,
                               const offhand_geometry *geometry,
                               const offhand_argument *arguments,
                               size_t count);

// offhand_launch of at least this many threads along x, in blocks that suit the kernel. The kernel
// must ignore the threads past the end.
int offhand_launch_over(offhand_stream stream,
                        offhand_kernel kernel,
                        size_t threads,
                        const offhand_argument *arguments,
                        size_t count);

// Allocates an array of zeros on a stream's device, aligned to 256 bytes, and gives a view of all
// of it. Free `view->buffer`.
//
// `memory` is an offhand_memory, to which `|` may add OFFHAND_PITCHED and OFFHAND_UNINITIALIZED.
// `shape` has `rank` extents, slowest first.
int offhand_allocate(offhand_stream stream,
                     int memory,
                     offhand_type type,
                     size_t rank,
                     const size_t *shape,
                     offhand_view *view);

// Ends the handle, without waiting. The memory is reused, or an import's deleter runs on Offhand's
// own thread, once the queued work and the exports that use it are done.
int offhand_free(offhand_buffer buffer);

// offhand_free, but it waits for the buffer's queued work and calls an import's deleter on this
// thread. If an export or another thread's call still uses the buffer, the deleter runs later.
int offhand_free_and_wait(offhand_buffer buffer);

// Waits for the queued writes to a view, so that the host may read it through `data`. Device memory
// is refused on every backend, and so is what failed work wrote.
int offhand_host_read(const offhand_view *view);

// offhand_host_read, but it also waits for queued reads, so that the host may change the elements.
int offhand_host_write(const offhand_view *view);

// Pins the program's own memory until offhand_unregister. Views of it are then treated as those of
// a pinned buffer: copies do not wait, so call offhand_host_read or offhand_host_write before
// touching it.
int offhand_register(int device, void *data, size_t bytes);

// Waits for the queued work on the memory that was registered at `data`, and unpins it. It is
// refused while an export holds the memory.
int offhand_unregister(void *data);

// Identifies any address, in Offhand's memory or another library's.
int offhand_pointer_describe(const void *pointer, offhand_pointer_info *info);

// A stream's `CUstream` or `hipStream_t`, which lives as long. Offhand does not know which buffers
// the work on it touches; offhand_native_task tells it.
int offhand_stream_native(offhand_stream stream, void **native);

// Makes a stream of a `CUstream` or `hipStream_t` in a device's primary context; NULL is the default
// stream. That stays the caller's, and must be alive during each call but offhand_stream_destroy.
int offhand_stream_adopt(int device,
                         void *native,
                         offhand_stream *stream);

// An event's `CUevent` or `hipEvent_t`, which lives as long. It is for waiting on, not for recording.
int offhand_event_native(offhand_event event,
                         void **native);

// Makes a stream's later work follow a `CUevent` or `hipEvent_t`. The caller does not wait.
int offhand_stream_wait_native(offhand_stream stream, void *native);

// Calls `task` now, with the device current, to queue work on the native stream through a vendor's
// library. That work is ordered as a launch is, against the `count` views, each of which is an
// OFFHAND_READS or an OFFHAND_WRITES.
//
// On the host the call first waits, and `task` gets a null stream and does the work itself. If
// `task` returns anything but 0, the stream fails. It must not throw.
int offhand_native_task(offhand_stream stream,
                        const offhand_argument *views,
                        size_t count,
                        int (*task)(void *native_stream, void *context),
                        void *context);

// OpenMP's `interop init`. `prefer` has `count` values of `omp_interop_fr_t`; the first that the
// device has is taken, or else its default. With `targetsync` the object has a new stream or queue.
//
// The host, which is -1 or offhand_device_count(), gives `omp_interop_none`. So does a failure.
int offhand_interop_init(int device,
                         const int *prefer,
                         size_t count,
                         bool targetsync,
                         offhand_interop *out);

// OpenMP's `interop use`: waits for the work on the object's stream or queue, if it has one.
int offhand_interop_use(offhand_interop interop);

// OpenMP's `interop destroy`: waits as offhand_interop_use does, ends the object, and sets the
// variable to `omp_interop_none`. If it is that already, nothing happens.
int offhand_interop_destroy(offhand_interop *interop);

// A new handle for an object's `targetsync` stream, on which Offhand's work and the vendor's are in
// order.
int offhand_interop_stream(offhand_interop interop, offhand_stream *stream);

// `omp_get_num_interop_properties`: there are none beyond the standard's.
int offhand_get_num_interop_properties(offhand_interop interop);

// `omp_get_interop_int`. `ret_code` may be NULL. A bad handle gives `omp_irc_other` and a message.
ptrdiff_t offhand_get_interop_int(offhand_interop interop, int property, int *ret_code);

// `omp_get_interop_ptr`. The result lives as long as the object.
void *offhand_get_interop_ptr(offhand_interop interop, int property, int *ret_code);

// `omp_get_interop_str`.
const char *offhand_get_interop_str(offhand_interop interop, int property, int *ret_code);

// `omp_get_interop_name`: a property's name, or NULL.
const char *offhand_get_interop_name(offhand_interop interop, int property);

// `omp_get_interop_type_desc`: a property's C type, or NULL.
const char *offhand_get_interop_type_desc(offhand_interop interop, int property);

// `omp_get_interop_rc_desc`: what a return code means, or NULL.
const char *offhand_get_interop_rc_desc(offhand_interop interop, int ret_code);

// The message of this thread's last failed call; empty if none has failed. It is valid until the
// thread's next failure.
const char *offhand_last_error(void);

// The `CUresult`, `hipError_t` or `errno` behind this thread's last failed call, or 0.
int offhand_last_native_code(void);

// The library's version, as "MAJOR.MINOR.PATCH".
const char *offhand_version(void);

// Creates a stream.
int offhand_stream_create(int device, offhand_stream *stream);

// Creates a stream that is more urgent than usual if `priority` is positive, and less if negative.
int offhand_stream_create_with_priority(int device, int priority, offhand_stream *stream);

// Ends the handle. It does not wait, and the queued work still runs.
int offhand_stream_destroy(offhand_stream stream);

// The number of a stream's device.
int offhand_stream_device(offhand_stream stream, int *device);

// Waits for the work queued so far.
int offhand_stream_synchronize(offhand_stream stream);

// Whether the work queued so far has finished.
int offhand_stream_is_idle(offhand_stream stream, bool *idle);

// Makes a stream's later work follow an event of any device. The caller does not wait.
int offhand_stream_wait(offhand_stream stream, offhand_event event);

// Queues a call of `task(context)` on another thread; later work waits for it. It does not run if
// the stream has failed. It may destroy and free, but any call that could wait or reach a driver
// returns OFFHAND_IN_HOST_TASK. It must not throw.
int offhand_host_task(offhand_stream stream, void (*task)(void *context), void *context);

// A view of `count` elements at a pointer, in any memory. If the pointer is into a buffer, work on
// the view is ordered with that buffer's. Ordinary host memory is finished with when each call
// returns.
offhand_view offhand_view_of(const void *data, offhand_type type, size_t count);

// The elements from `start` up to `end` along one axis. `part` may be `view`.
int offhand_view_slice(const offhand_view *view,
                       size_t axis,
                       size_t start,
                       size_t end,
                       offhand_view *part);

// The elements of a view that has no gaps, in another shape. `reshaped` may be `view`.
int offhand_view_reshape(const offhand_view *view,
                         size_t rank,
                         const size_t *shape,
                         offhand_view *reshaped);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* OFFHAND_H */
