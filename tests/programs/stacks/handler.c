/* Like a threaded interpreter: a function without CFI sets up a frame and jumps to a handler that runs in it. */
#include "probe.h"

void interpret(void *page);
__asm__(".text\n .globl interpret\n .type interpret, @function\n"
        "interpret: push %rbp\n mov %rsp, %rbp\n push $0\n lea touch(%rip), %rax\n jmp *%rax\n"
        ".size interpret, . - interpret\n .type touch, @function\n"
        "touch: movb $1, (%rdi)\n leave\n ret\n .size touch, . - touch");

int main(void)
{
	probe_start();
	EACH_PAGE(page, fresh_pages())
	interpret(page);
	return 0;
}
