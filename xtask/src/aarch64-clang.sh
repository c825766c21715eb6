#!/bin/sh
# This machine's clang, as an AArch64 program under qemu-user needs it.
exec clang++ --target=aarch64-linux-gnu "$@"
