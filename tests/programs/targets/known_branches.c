// Branches that a byte in memory decides. It steps as state = state * 5 + 1.

#include "spin.h"

void run_rounds(long rounds);

__asm__(
    ".data\n"
    "state: .byte 0\n"
    "callees: .quad even, odd\n"
    ".text\n"
    "run_rounds:\n"
    "  movzbl state(%rip), %eax\n"
    "  lea 1(%rax,%rax,4), %eax\n"
    "  mov %al, state(%rip)\n"
    "  test $0x10, %al\n"
    "skip: jnz skipped\n"
    "  nop\n"
    "skipped:\n"
    "  shr $6, %eax\n"
    "  and $1, %eax\n"
    "  lea callees(%rip), %rcx\n"
    "dispatch: call *(%rcx,%rax,8)\n"
    "dispatched:\n"
    "  dec %rdi\n"
    "repeat: jnz run_rounds\n"
    "  ret\n"
    "even: ret\n"
    "odd: ret\n");

int main(void) {
  while (thread_milliseconds() < 300) run_rounds(1L << 22);
}
