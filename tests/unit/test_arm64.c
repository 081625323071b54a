#include "lift_check.h"
#include "unit.h"

#define LIFTS_AS(word, ...) assert_lifts(ARCH_ARM64, (struct span){(const uint8_t *)&(uint32_t){word}, 4}, __VA_ARGS__)
#define LIFTS(word, ...) LIFTS_AS(word, NULL, __VA_ARGS__)

TEST(moves_and_arithmetic)
{
	/* mov x0, x1 */
	LIFTS(0xaa0103e0, "x0 = sum8 x1", "");
	/* mov x29, sp */
	LIFTS(0x910003fd, "x29 = sum8 sp", "");
	/* mov w2, #-1 */
	LIFTS(0x12800002, "x2 = sum4 4294967295", "");
	/* mov x3, #0xff00ff00ff00ff00 */
	LIFTS(0xb2089fe3, "x3 = sum8 -71777214294589696", "");
	/* movk x0, #0x1, lsl #16 */
	LIFTS(0xf2a00020, "x0 = and8 x0-4294901761; x0 = or8 x0+65536", "");
	/* add x0, x1, #0x2, lsl #12 */
	LIFTS(0x91400820, "x0 = sum8 x1+8192", "");
	/* sub x0, x1, x2, lsl #3 */
	LIFTS(0xcb020c20, "x0 = sum8 x1+x2*-8", "");
	/* add x0, x1, w2, sxtw #4 */
	LIFTS(0x8b22d020, "x0 = sum8 x1+x2.w*16", "");
	/* add x0, x1, w2, uxtb #1 */
	LIFTS(0x8b220420, "t0 = sum1 x2; x0 = sum8 x1+t0*2", "");
	/* add x0, x1, x2, lsr #3 */
	LIFTS(0x8b420c20, "t0 = shift8 x2+3; x0 = sum8 x1+t0", "");
	/* cmp x0, x1 */
	LIFTS(0xeb01001f, "compare8 x0+x1", "");
	/* subs w0, w0, #1 */
	LIFTS(0x71000400, "compare4 x0+1; x0 = sum4 x0-1", "");
	/* tst w0, #0x30 */
	LIFTS(0x721c041f, "t0 = and4 x0+48", "");
	/* and sp, x9, #0xffffffffffffffc0 */
	LIFTS(0x927ae53f, "sp = and8 x9-64", "");
	/* lsl x0, x1, #5 */
	LIFTS(0xd37be820, "x0 = sum8 x1*32", "");
	/* sbfiz x0, x1, #3, #32 */
	LIFTS(0x937d7c20, "x0 = sum8 x1.w*8", "");
	/* ubfx w0, w1, #4, #3 */
	LIFTS(0x53041820, "t0 = shift4 x1+4; x0 = and4 t0+7", "");
	/* sxtw x0, w1 */
	LIFTS(0x93407c20, "x0 = sum4s x1", "");
	/* csel x0, x1, xzr, ne */
	LIFTS(0x9a9f1020, "x0 = select8 x1", "");
	/* cset w0, eq */
	LIFTS(0x1a9f17e0, "x0 = clobber4", "");
	/* smaddl x0, w1, w2, x3 */
	LIFTS(0x9b220c20, "t0 = multiply8 x1+x2; x0 = sum8 x3+t0", "");
	/* fmov x0, d1 */
	LIFTS(0x9e660020, "x0 = clobber8", "");
	/* fmov d1, x0 */
	LIFTS(0x9e670001, "", "");
}

TEST(addresses_and_special_bases)
{
	/* adrp x0, . */
	LIFTS(0x90000000, "x0 = sum8 @1000", "");
	/* adr x1, . + 12 */
	LIFTS(0x10000061, "x1 = sum8 @100c", "");
	/* ldr x2, . + 16 */
	LIFTS(0x58000082, "x2 = load8 [@1010]", "r8 [@1010]");
	/* mrs x0, tpidr_el0 */
	LIFTS(0xd53bd040, "x0 = sum8 thread:0", "");
	/* mrs x1, tpidr_el1 */
	LIFTS(0xd538d081, "x1 = sum8 cpu:0", "");
	/* mrs x2, sp_el0 */
	LIFTS(0xd5384102, "x2 = sum8 task:0", "");
	/* chkfeat x16 */
	LIFTS(0xd503251f, "x16 = clobber8", "");
	/* mrs x3, cntvct_el0 */
	LIFTS(0xd53be043, "x3 = clobber8", "");
}

TEST(loads_and_stores)
{
	/* ldrsh x0, [x1, #6] */
	LIFTS(0x79800c20, "x0 = load2s [x1+6]", "r2 [x1+6]");
	/* str wzr, [x0, #4] */
	LIFTS(0xb900041f, "t1 = sum4 0; store4 [x0+4] t1", "w4 [x0+4]");
	/* ldr x0, [x1, w2, sxtw #3] */
	LIFTS(0xf862d820, "x0 = load8 [x1+x2.w*8]", "r8 [x1+x2.w*8]");
	/* ldrb w0, [x1], #1 */
	LIFTS(0x38401420, "x0 = load1 [x1]; x1 = sum8 x1+1", "r1 [x1]");
	/* str d0, [x1, #-8]! */
	LIFTS(0xfc1f8c20, "store8 [x1-8] _; x1 = sum8 x1-8", "w8 [x1-8] float");
	/* ldr b0, [x1] */
	LIFTS(0x3d400020, "_ = load1 [x1]", "r1 [x1]");
	/* ldp x0, x1, [x0, #16] */
	LIFTS(0xa9410400, "x1 = load8 [x0+24]; x0 = load8 [x0+16]", "r16 [x0+16]");
	/* stp x29, x30, [sp, #-32]! */
	LIFTS(0xa9be7bfd, "store8 [sp-32] x29; store8 [sp-24] x30; sp = sum8 sp-32", "w16 [sp-32] stack");
	/* ldp q0, q1, [x2] */
	LIFTS(0xad400440, "_ = load16 [x2]; _ = load16 [x2+16]", "r32 [x2]");
	/* ld2 {v0.4s, v1.4s}, [x0], #32 */
	LIFTS(0x4cdf8800, "_ = load32 [x0]; x0 = sum8 x0+32", "r32 [x0]");
	/* ld1 {v0.d}[1], [x3] */
	LIFTS(0x4d408460, "_ = load8 [x3]", "r8 [x3]");
	/* ld1w z0.s, p0/z, [x0, x1, lsl #2] */
	LIFTS(0xa5414000, "_ = load16 [x0+x1*4]", "r16 [x0+x1*4]");
	/* ld1d z0.d, p0/z, [x0, z1.d, lsl #3] */
	LIFTS(0xc5e1c000, "t1 = clobber8; _ = load8 [x0+t1.w*8]", "r8 [x0+t1.w*8]");
	/* prfm pldl1keep, [x0, #64] */
	LIFTS(0xf9802000, "", "r1 [x0+64] prefetch");
}

TEST(atomics)
{
	/* ldaxr x0, [x1] */
	LIFTS(0xc85ffc20, "x0 = load8 [x1]", "r8 [x1] atomic");
	/* stlxr w2, x0, [x1] */
	LIFTS(0xc802fc20, "store8 [x1] x0; x2 = clobber4", "w8 [x1] atomic");
	/* ldaddal w0, w2, [x1] */
	LIFTS(0xb8e00022, "t0 = load4 [x1]; t1 = sum4 t0+x0; store4 [x1] t1; x2 = sum4 t0", "rw4 [x1] atomic");
	/* swp x0, x0, [x1] */
	LIFTS(0xf8208020, "t0 = load8 [x1]; store8 [x1] x0; x0 = sum8 t0", "rw8 [x1] atomic");
	/* casal x0, x2, [x1] */
	LIFTS(0xc8e0fc22, "t0 = load8 [x1]; compare8 t0+x0; t1 = select8 t0+x2; store8 [x1] t1; x0 = sum8 t0",
	      "rw8 [x1] atomic");
}

TEST(atomics_of_two_words_and_with_write_back)
{
	/* swppal x0, x1, [x2] */
	LIFTS(0x19e18040, "_ = load16 [x2]; store16 [x2] _; x0 = clobber8; x1 = clobber8", "rw16 [x2] atomic");
	/* ldiapp x0, x1, [x2] */
	LIFTS(0xd9411840, "x0 = load8 [x2]; x1 = load8 [x2+8]", "r16 [x2] atomic");
	/* ldiapp w0, w1, [x2], #8 */
	LIFTS(0x99410840, "x0 = load4 [x2]; x1 = load4 [x2+4]; x2 = sum8 x2+8", "r8 [x2] atomic");
	/* stilp x0, x1, [x2, #-16]! */
	LIFTS(0xd9010840, "store8 [x2-16] x0; store8 [x2-8] x1; x2 = sum8 x2-16", "w16 [x2-16] atomic");
	/* ldapr x0, [x1], #8 */
	LIFTS(0xd9c00820, "x0 = load8 [x1]; x1 = sum8 x1+8", "r8 [x1] atomic");
	/* stlr w0, [x1, #-4]! */
	LIFTS(0x99800820, "store4 [x1-4] x0; x1 = sum8 x1-4", "w4 [x1-4] atomic");
	/* stlur q0, [x1, #16] */
	LIFTS(0x1d810820, "store16 [x1+16] _", "w16 [x1+16] atomic");
}

TEST(pointer_authentication_keeps_pointers)
{
	/* paciasp */
	LIFTS(0xd503233f, "", "");
	/* autda x0, x1 */
	LIFTS(0xdac11820, "", "");
	/* ldraa x0, [x1, #8] */
	LIFTS(0xf8201420, "x0 = load8 [x1+8]", "r8 [x1+8]");
	/* blraa x8, x9 */
	LIFTS(0xd73f0909, "call x8", "");
}

TEST(control_flow)
{
	struct insn branch = LIFTS_AS(0x54000088, "b.hi 1010", "", "");
	assert_int_equal(branch.condition, CONDITION_ABOVE);
	assert_int_equal(branch.target.value, 0x1010);
	assert_int_equal(LIFTS_AS(0x97ffffff, "bl ffc", "call _", "").flow, FLOW_CALL);
	assert_int_equal(LIFTS_AS(0x36180040, "tbz w0, #3, 1008", "t0 = and4 x0+8", "").condition, CONDITION_OTHER);
	assert_int_equal(LIFTS_AS(0xd61f0200, "br x16", "jump x16", "").flow, FLOW_INDIRECT_JUMP);
	/* cbgt x0, x1, . + 16 */
	assert_int_equal(LIFTS(0xf4010080, "compare8 x0+x1", "").target.value, 0x1010);
	/* cbeq w3, #7, . - 8 */
	assert_int_equal(LIFTS(0x75c3bfc3, "", "").target.value, 0xff8);
	/* retaasppc . - 8 */
	assert_int_equal(LIFTS(0x5500005f, "", "").flow, FLOW_RETURN);
	assert_int_equal(LIFTS_AS(0xd65f0bff, "retaa", "", "").flow, FLOW_RETURN);
	assert_int_equal(LIFTS_AS(0xd503245f, "bti c", "", "").flow, FLOW_NEXT);
	assert_int_equal(LIFTS(0xd4207d00, "", "").flow, FLOW_STOP);
}

TEST(unmasking_interrupts)
{
	/* msr daifclr, #3; msr daif, x1; msr icc_pmr_el1, x2 */
	assert_true(LIFTS(0xd50343ff, "", "").enables_interrupts);
	assert_true(LIFTS(0xd51b4221, "", "").enables_interrupts);
	assert_true(LIFTS(0xd5184602, "", "").enables_interrupts);
	/* msr daifclr, #8; msr daifset, #3 */
	assert_false(LIFTS(0xd50348ff, "", "").enables_interrupts);
	assert_false(LIFTS(0xd50343df, "", "").enables_interrupts);
}

TEST(a_clear_carry_means_below)
{
	const uint64_t zero = 1U << 30, carry = 1U << 29;
	const struct isa *isa = isa_for(ARCH_ARM64);
	assert_true(isa_condition_holds(isa, CONDITION_BELOW, 0));
	assert_true(isa_condition_holds(isa, CONDITION_ABOVE, carry));
	assert_false(isa_condition_holds(isa, CONDITION_ABOVE, carry | zero));
}

TEST(any_bytes_lift)
{
	assert_lifts_anything(ARCH_ARM64);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(moves_and_arithmetic),
		cmocka_unit_test(addresses_and_special_bases),
		cmocka_unit_test(loads_and_stores),
		cmocka_unit_test(atomics),
		cmocka_unit_test(atomics_of_two_words_and_with_write_back),
		cmocka_unit_test(pointer_authentication_keeps_pointers),
		cmocka_unit_test(control_flow),
		cmocka_unit_test(unmasking_interrupts),
		cmocka_unit_test(a_clear_carry_means_below),
		cmocka_unit_test(any_bytes_lift),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
