// Memory that is shared with a second run of this program, which reads its name from a pipe.
#define _POSIX_C_SOURCE 200809L
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static int open_and_write(void) {
    offhand_ipc_name name;
    offhand_view view;
    offhand_stream stream = new_stream();
    int device = offhand_default_device();
    EXPECT(fread(&name, sizeof name, 1, stdin) == 1);
    FAILS(offhand_ipc_open(device, &name, OFFHAND_F64, &view), SHAPE_MISMATCH, "4-byte");
    OK(offhand_ipc_open(device, &name, OFFHAND_I32, &view));
    HOLDS(stream, view, 2, 3);
    OK(offhand_fill(stream, &view, &(int){9}));
    OK(offhand_free_and_wait(view.buffer));
    name.bytes[40] ^= 1;
    FAILS(offhand_ipc_open(device, &name, OFFHAND_I32, &view), INVALID_ARGUMENT, "damaged");
    return 0;
}

int main(int count, char **words) {
    if (count > 1) return open_and_write();
    int ends[2], status;
    EXPECT(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        EXPECT(dup2(ends[0], STDIN_FILENO) == STDIN_FILENO && close(ends[1]) == 0);
        EXPECT(execl(words[0], words[0], "child", (char *)NULL) != -1);
    }

    offhand_ipc_name name;
    offhand_export exported;
    offhand_stream stream = new_stream();
    offhand_view all = new_ints(stream, OFFHAND_MEMORY_EXPORTABLE, 4), part = slice(all, 0, 1, 3);
    offhand_view pinned = new_ints(stream, OFFHAND_MEMORY_PINNED, 4);
    FAILS(offhand_ipc_export(&pinned, &name, &exported), UNSUPPORTED, "Exportable");
    OK(offhand_upload(stream, (int[]){1, 2, 3, 4}, 4 * sizeof(int), &all));
    OK(offhand_ipc_export(&part, &name, &exported));
    EXPECT(write(ends[1], &name, sizeof name) == sizeof name);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    HOLDS(stream, all, 1, 9, 9, 4);
    OK(offhand_export_destroy(exported));
    FAILS(offhand_export_destroy(exported), INVALID_HANDLE, "destroyed");
}
