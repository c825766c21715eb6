// What the compiler calls at the start of each basic block. It is written in assembly, since the
// compiler would instrument it too. It reports the step, which is event 5, with where it was taken.
asm(".pushsection .text\n"
    ".globl __sanitizer_cov_trace_pc\n"
    ".hidden __sanitizer_cov_trace_pc\n"
    "__sanitizer_cov_trace_pc:\n"
#ifdef __aarch64__
    "mov x0, x30\n"
    "mov x1, sp\n"
    "mov w2, 5\n"
    "adrp x16, :got:__offhand_check_hooks\n"
    "ldr x16, [x16, :got_lo12:__offhand_check_hooks]\n"
    "ldr x16, [x16]\n"
    "br x16\n"
#else
    "mov (%rsp), %rdi\n"
    "mov %rsp, %rsi\n"
    "mov $5, %edx\n"
    "mov __offhand_check_hooks@GOTPCREL(%rip), %rax\n"
    "jmp *(%rax)\n"
#endif
    ".popsection");
