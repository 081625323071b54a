#include "lift_check.h"
#include "unit.h"

#define LIFTS(bytes, ...)                                                                                              \
	assert_lifts(ARCH_X86_64, (struct span){(const uint8_t *)(bytes), sizeof(bytes) - 1}, __VA_ARGS__)

TEST(moves_and_arithmetic)
{
	LIFTS("\x48\x89\xf8", "mov %rdi,%rax", "rax = sum8 rdi", "");
	LIFTS("\x89\xf8", "mov %edi,%eax", "rax = sum4 rdi", "");
	LIFTS("\xb8\xff\xff\xff\xff", "mov $0xffffffff,%eax", "rax = sum4 4294967295", "");
	LIFTS("\x48\xc7\xc0\xff\xff\xff\xff", "mov $0xffffffffffffffff,%rax", "rax = sum8 -1", "");
	LIFTS("\x49\xb9\x55\x44\x33\x22\x11\x00\x00\x00", "movabs $0x1122334455,%r9", "r9 = sum8 73588229205", "");
	LIFTS("\x40\x0f\xb6\xce", "movzbl %sil,%ecx", "rcx = sum1 rsi", "");
	LIFTS("\x4c\x63\xc2", "movslq %edx,%r8", "r8 = sum4s rdx", "");
	LIFTS("\x48\x98", "cltq", "rax = sum4s rax", "");
	LIFTS("\x31\xc0", "xor %eax,%eax", "rax = sum4 0", "");
	LIFTS("\x48\x29\xd2", "sub %rdx,%rdx", "rdx = sum8 0", "");
	LIFTS("\x31\xd0", "xor %edx,%eax", "rax = clobber4", "");
	LIFTS("\x48\x8d\x44\xf7\x10", "lea 0x10(%rdi,%rsi,8),%rax", "rax = sum8 rdi+rsi*8+16", "");
	LIFTS("\x48\x8d\x05\x20\x00\x00\x00", "lea 0x20(%rip),%rax", "rax = sum8 @1027", "");
	LIFTS("\x8d\x47\xff", "lea -0x1(%rdi),%eax", "rax = sum4 rdi-1", "");
	LIFTS("\x48\x29\xf7", "sub %rsi,%rdi", "rdi = sum8 rdi+rsi*-1", "");
	LIFTS("\x48\x01\xc0", "add %rax,%rax", "rax = sum8 rax*2", "");
	LIFTS("\x48\x83\xec\x18", "sub $0x18,%rsp", "rsp = sum8 rsp-24", "");
	LIFTS("\x48\xf7\xd8", "neg %rax", "rax = sum8 rax*-1", "");
	LIFTS("\x48\xc1\xe1\x04", "shl $0x4,%rcx", "rcx = sum8 rcx*16", "");
	LIFTS("\xc1\xe9\x03", "shr $0x3,%ecx", "rcx = shift4 rcx+3", "");
	LIFTS("\x48\xd3\xe0", "shl %cl,%rax", "rax = clobber8", "");
	LIFTS("\x48\x6b\xc6\x38", "imul $0x38,%rsi,%rax", "rax = sum8 rsi*56", "");
	LIFTS("\x48\x83\xe4\xf0", "and $0xfffffffffffffff0,%rsp", "rsp = and8 rsp-16", "");
	LIFTS("\x48\x0f\x44\xc2", "cmove %rdx,%rax", "rax = select8 rax+rdx", "");
	LIFTS("\x48\xf7\xf1", "div %rcx", "rax = clobber8; rdx = clobber8", "");
	LIFTS("\x48\x87\xd9", "xchg %rbx,%rcx", "t1 = sum8 rbx; rbx = sum8 rcx; rcx = sum8 t1", "");
	LIFTS("\xf6\xc4\x04", "test $0x4,%ah", "t0 = and2 rax+1024", "");
	LIFTS("\x0f\x05", "syscall", "rax = clobber8; rcx = clobber8; r11 = clobber8", "");
	LIFTS("\x66\x0f\x1f\x44\x00\x00", "nopw 0x0(%rax,%rax,1)", "", "");
}

TEST(partial_writes_clobber)
{
	LIFTS("\x40\x88\xf0", "mov %sil,%al", "t0 = sum1 rsi; rax = clobber1", "");
	LIFTS("\x66\x8b\x07", "mov (%rdi),%ax", "t0 = load2 [rdi]; rax = clobber2", "r2 [rdi]");
	LIFTS("\x30\xc9", "xor %cl,%cl", "t0 = sum1 0; rcx = clobber1", "");
	LIFTS("\x0f\xb6\xd4", "movzbl %ah,%edx", "t0 = clobber1; rdx = sum1 t0", "");
	LIFTS("\x0f\x94\xc3", "sete %bl", "rbx = clobber1", "");
}

TEST(memory_operands)
{
	LIFTS("\x48\x8b\x47\x08", "mov 0x8(%rdi),%rax", "rax = load8 [rdi+8]", "r8 [rdi+8]");
	LIFTS("\x0f\xbe\x04\x0f", "movsbl (%rdi,%rcx,1),%eax", "rax = load1s [rdi+rcx]", "r1 [rdi+rcx]");
	LIFTS("\xc7\x43\x04\x07\x00\x00\x00", "movl $0x7,0x4(%rbx)", "t0 = sum4 7; store4 [rbx+4] t0", "w4 [rbx+4]");
	LIFTS("\x48\x03\x46\x10", "add 0x10(%rsi),%rax", "t1 = load8 [rsi+16]; rax = sum8 rax+t1", "r8 [rsi+16]");
	LIFTS("\x48\x83\x06\x01", "addq $0x1,(%rsi)", "t0 = load8 [rsi]; t0 = sum8 t0+1; store8 [rsi] t0", "rw8 [rsi]");
	LIFTS("\x48\x39\x70\x08", "cmp %rsi,0x8(%rax)", "t0 = load8 [rax+8]; compare8 t0+rsi", "r8 [rax+8]");
	LIFTS("\x48\x0f\x45\x07", "cmovne (%rdi),%rax", "t0 = load8 [rdi]; rax = select8 rax+t0", "r8 [rdi]");
	LIFTS("\x64\x48\x8b\x04\x25\x28\x00\x00\x00", "mov %fs:0x28,%rax", "rax = load8 [thread:40]", "r8 [thread:40]");
	LIFTS("\x65\x8b\x05\x10\x00\x00\x00", "mov %gs:0x10(%rip),%eax", "rax = load4 [cpu:@1017]", "r4 [cpu:@1017]");
	LIFTS("\xf2\x0f\x10\x47\x08", "movsd 0x8(%rdi),%xmm0", "_ = load8 [rdi+8]", "r8 [rdi+8] float");
	LIFTS("\x0f\x11\x07", "movups %xmm0,(%rdi)", "store16 [rdi] _", "w16 [rdi]");
	LIFTS("\x62\xf1\xfe\xc9\x6f\x0e", "vmovdqu64 (%rsi),%zmm1{%k1}{z}", "_ = load64 [rsi]", "r64 [rsi]");
	LIFTS("\xc4\xe2\x6d\x90\x04\x8f", "vpgatherdd %ymm2,(%rdi,%ymm1,4),%ymm0",
	      "t1 = clobber8; _ = load4 [rdi+t1.w*4]", "r4 [rdi+t1.w*4]");
	LIFTS("\x0f\x18\x48\x40", "prefetcht0 0x40(%rax)", "", "r1 [rax+64] prefetch");
}

TEST(bit_masks)
{
	LIFTS("\xf6\x47\x03\x10", "testb $0x10,0x3(%rdi)", "t0 = load1 [rdi+3]; t0 = and1 t0+16",
	      "r1 [rdi+3] mask=0x10");
	LIFTS("\x80\x27\xf3", "andb $0xf3,(%rdi)", "t0 = load1 [rdi]; t0 = and1 t0+243; store1 [rdi] t0",
	      "rw1 [rdi] mask=0xc");
	LIFTS("\x81\x0f\x00\x01\x00\x00", "orl $0x100,(%rdi)", "t0 = load4 [rdi]; t0 = or4 t0+256; store4 [rdi] t0",
	      "rw4 [rdi] mask=0x100");
	LIFTS("\xf0\x48\x0f\xba\x2f\x21", "lock btsq $0x21,(%rdi)", "_ = load8 [rdi]; store8 [rdi] _",
	      "rw8 [rdi] atomic mask=0x200000000");
}

TEST(atomics)
{
	LIFTS("\x48\x87\x3f", "xchg %rdi,(%rdi)", "t0 = load8 [rdi]; t1 = sum8 rdi; store8 [rdi] t1; rdi = sum8 t0",
	      "rw8 [rdi] atomic");
	LIFTS("\xf0\x0f\xc1\x43\x08", "lock xadd %eax,0x8(%rbx)",
	      "t0 = load4 [rbx+8]; t1 = sum4 rax+t0; store4 [rbx+8] t1; rax = sum4 t0", "rw4 [rbx+8] atomic");
	LIFTS("\xf0\x48\x0f\xb1\x16", "lock cmpxchg %rdx,(%rsi)",
	      "t0 = load8 [rsi]; compare8 t0+rax; t1 = select8 t0+rdx; store8 [rsi] t1; rax = sum8 t0",
	      "rw8 [rsi] atomic");
	LIFTS("\xf0\x48\x0f\xc7\x0e", "lock cmpxchg16b (%rsi)",
	      "_ = load16 [rsi]; store16 [rsi] _; rdx = clobber8; rax = clobber8", "rw16 [rsi] atomic");
}

TEST(the_stack)
{
	LIFTS("\x55", "push %rbp", "store8 [rsp-8] rbp; rsp = sum8 rsp-8", "w8 [rsp-8] stack");
	LIFTS("\xff\x77\x08", "push 0x8(%rdi)", "t0 = load8 [rdi+8]; store8 [rsp-8] t0; rsp = sum8 rsp-8",
	      "r8 [rdi+8]; w8 [rsp-8] stack");
	LIFTS("\x5b", "pop %rbx", "rbx = load8 [rsp]; rsp = sum8 rsp+8", "r8 [rsp] stack");
	LIFTS("\x9c", "pushf", "store8 [rsp-8] _; rsp = sum8 rsp-8", "w8 [rsp-8] stack");
	LIFTS("\xc9", "leave", "rsp = sum8 rbp; rbp = load8 [rsp]; rsp = sum8 rsp+8", "r8 [rbp] stack");
	LIFTS("\xff\x50\x18", "call *0x18(%rax)", "t0 = load8 [rax+24]; call t0", "r8 [rax+24]; w8 [rsp-8] stack");
	LIFTS("\xff\x24\xc5\x00\x20\x00\x00", "jmp *0x2000(,%rax,8)", "t0 = load8 [rax*8+8192]; jump t0",
	      "r8 [rax*8+8192]");
	LIFTS("\xc3", "ret", "", "r8 [rsp] stack");
}

TEST(string_instructions)
{
	LIFTS("\xf3\x48\xab", "rep stos %rax,%es:(%rdi)", "store8 [rdi] rax; rdi = sum8 rdi+rcx*8; rcx = sum8 0",
	      "w8 [rdi] repeats");
	LIFTS("\xa4", "movsb %ds:(%rsi),%es:(%rdi)",
	      "t0 = load1 [rsi]; store1 [rdi] t0; rsi = sum8 rsi+1; rdi = sum8 rdi+1", "r1 [rsi]; w1 [rdi]");
	LIFTS("\xf2\xae", "repnz scas %es:(%rdi),%al", "_ = load1 [rdi]; rcx = clobber8; rdi = clobber8",
	      "r1 [rdi] repeats");
}

TEST(control_flow)
{
	struct insn branch = LIFTS("\x0f\x87\x10\x00\x00\x00", "ja 1016", "", "");
	assert_int_equal(branch.flow, FLOW_BRANCH);
	assert_int_equal(branch.condition, CONDITION_ABOVE);
	assert_int_equal(branch.target.value, 0x1016);
	assert_int_equal(LIFTS("\xe2\xfe", "loop 1000", "rcx = clobber8", "").condition, CONDITION_OTHER);
	assert_int_equal(LIFTS("\xe8\xfb\xfe\xff\xff", "call f00", "call _", "w8 [rsp-8] stack").target.value, 0xf00);
	assert_int_equal(LIFTS("\x3e\xff\xe0", "notrack jmp *%rax", "jump rax", "").flow, FLOW_INDIRECT_JUMP);
	assert_int_equal(LIFTS("\x0f\x0b", "ud2", "", "").flow, FLOW_STOP);
	assert_false(LIFTS("\xf3\x0f\x1e\xfa", "endbr64", "", "").is_filler);
}

TEST(conditions_follow_the_flags)
{
	enum { CARRY = 0x1, ZERO = 0x40, SIGN = 0x80, OVERFLOW = 0x800 };
	const struct isa *isa = isa_for(ARCH_X86_64);
	assert_true(isa_condition_holds(isa, CONDITION_ABOVE, SIGN));
	assert_false(isa_condition_holds(isa, CONDITION_ABOVE, CARRY));
	assert_false(isa_condition_holds(isa, CONDITION_ABOVE, ZERO));
	assert_true(isa_condition_holds(isa, CONDITION_LESS, OVERFLOW));
	assert_true(isa_condition_holds(isa, CONDITION_GREATER, SIGN | OVERFLOW));
	assert_true(isa_condition_holds(isa, CONDITION_NOT_GREATER, ZERO));
}

TEST(any_bytes_lift)
{
	assert_lifts_anything(ARCH_X86_64);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(moves_and_arithmetic),
		cmocka_unit_test(partial_writes_clobber),
		cmocka_unit_test(memory_operands),
		cmocka_unit_test(bit_masks),
		cmocka_unit_test(atomics),
		cmocka_unit_test(the_stack),
		cmocka_unit_test(string_instructions),
		cmocka_unit_test(control_flow),
		cmocka_unit_test(conditions_follow_the_flags),
		cmocka_unit_test(any_bytes_lift),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
