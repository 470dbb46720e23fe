//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Each register holds one 32-bit word of all sixteen lanes. Z0 to Z7 are the working variables
// a to h, Z8 to Z10 are scratch, and Z16 to Z31 are the last sixteen words of the message schedule.

// Truth tables for VPTERNLOGD.
#define XOR3 $0x96
#define CHOOSE $0xca
#define MAJORITY $0xe8

// LOAD reads a lane's next block. Z8 holds bigEndian.
#define LOAD(lane, w) \
	MOVQ      (8*lane)(SI), AX; \
	VMOVDQU32 (AX)(DX*1), w;    \
	VPSHUFB   Z8, w, w

// ZIP interleaves the words of x and y. Four passes over sixteen registers transpose them.
#define ZIP(x, y, low, high) \
	VMOVDQU32 ·zipLow(SB), low;   \
	VPERMI2D  y, x, low;          \
	VMOVDQU32 ·zipHigh(SB), high; \
	VPERMI2D  y, x, high

#define ZIP_TWICE \
	ZIP(Z16, Z24, Z0, Z1); ZIP(Z17, Z25, Z2, Z3); \
	ZIP(Z18, Z26, Z4, Z5); ZIP(Z19, Z27, Z6, Z7); \
	ZIP(Z20, Z28, Z8, Z9); ZIP(Z21, Z29, Z10, Z11); \
	ZIP(Z22, Z30, Z12, Z13); ZIP(Z23, Z31, Z14, Z15); \
	ZIP(Z0, Z8, Z16, Z17); ZIP(Z1, Z9, Z18, Z19); \
	ZIP(Z2, Z10, Z20, Z21); ZIP(Z3, Z11, Z22, Z23); \
	ZIP(Z4, Z12, Z24, Z25); ZIP(Z5, Z13, Z26, Z27); \
	ZIP(Z6, Z14, Z28, Z29); ZIP(Z7, Z15, Z30, Z31)

// ADD_SIGMA adds to sum the XOR of two rotations of x, and of a third rotation or a shift.
#define ADD_SIGMA(x, first, second, THIRD, third, sum) \
	VPRORD     $first, x, Z8;     \
	VPRORD     $second, x, Z9;    \
	THIRD      $third, x, Z10;    \
	VPTERNLOGD XOR3, Z10, Z9, Z8; \
	VPADDD     Z8, sum, sum

#define ADD_LOGIC(table, x, y, z, sum) \
	VMOVDQA32  x, Z8;           \
	VPTERNLOGD table, z, y, Z8; \
	VPADDD     Z8, sum, sum

// ROUND leaves the next a in h and the next e in d, so the next round names the registers one further on.
#define ROUND(a, b, c, d, e, f, g, h, w, i) \
	VPADDD.BCST (4*i)(BX), h, h;        \
	VPADDD      w, h, h;                \
	ADD_LOGIC(CHOOSE, e, f, g, h);      \
	ADD_SIGMA(e, 6, 11, VPRORD, 25, h); \
	VPADDD      h, d, d;                \
	ADD_LOGIC(MAJORITY, a, b, c, h);    \
	ADD_SIGMA(a, 2, 13, VPRORD, 22, h)

// SCHEDULE turns the word of 16 rounds ago into this round's, with those of 15, 7 and 2 rounds ago.
#define SCHEDULE(w16, w15, w7, w2) \
	ADD_SIGMA(w15, 7, 18, VPSRLD, 3, w16); \
	VPADDD w7, w16, w16;                   \
	ADD_SIGMA(w2, 17, 19, VPSRLD, 10, w16)

#define BEGIN(i, x) VMOVDQU32 (64*i)(DI), x

#define FINISH(i, x) \
	VPADDD    (64*i)(DI), x, x; \
	VMOVDQU32 x, (64*i)(DI)

// func compress(words *[8][lanes]uint32, data *[lanes]*chunk)
TEXT ·compress(SB), NOSPLIT, $0-16
	MOVQ words+0(FP), DI
	MOVQ data+8(FP), SI
	XORQ DX, DX // the offset in the chunks

block:
	VBROADCASTI32X4 ·bigEndian(SB), Z8
	LOAD(0, Z16); LOAD(1, Z17); LOAD(2, Z18); LOAD(3, Z19)
	LOAD(4, Z20); LOAD(5, Z21); LOAD(6, Z22); LOAD(7, Z23)
	LOAD(8, Z24); LOAD(9, Z25); LOAD(10, Z26); LOAD(11, Z27)
	LOAD(12, Z28); LOAD(13, Z29); LOAD(14, Z30); LOAD(15, Z31)
	ZIP_TWICE
	ZIP_TWICE
	BEGIN(0, Z0); BEGIN(1, Z1); BEGIN(2, Z2); BEGIN(3, Z3)
	BEGIN(4, Z4); BEGIN(5, Z5); BEGIN(6, Z6); BEGIN(7, Z7)
	LEAQ ·roundConstants(SB), BX
	MOVQ $4, CX

sixteenRounds:
	ROUND(Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z16, 0)
	ROUND(Z7, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z17, 1)
	ROUND(Z6, Z7, Z0, Z1, Z2, Z3, Z4, Z5, Z18, 2)
	ROUND(Z5, Z6, Z7, Z0, Z1, Z2, Z3, Z4, Z19, 3)
	ROUND(Z4, Z5, Z6, Z7, Z0, Z1, Z2, Z3, Z20, 4)
	ROUND(Z3, Z4, Z5, Z6, Z7, Z0, Z1, Z2, Z21, 5)
	ROUND(Z2, Z3, Z4, Z5, Z6, Z7, Z0, Z1, Z22, 6)
	ROUND(Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z0, Z23, 7)
	ROUND(Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z24, 8)
	ROUND(Z7, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z25, 9)
	ROUND(Z6, Z7, Z0, Z1, Z2, Z3, Z4, Z5, Z26, 10)
	ROUND(Z5, Z6, Z7, Z0, Z1, Z2, Z3, Z4, Z27, 11)
	ROUND(Z4, Z5, Z6, Z7, Z0, Z1, Z2, Z3, Z28, 12)
	ROUND(Z3, Z4, Z5, Z6, Z7, Z0, Z1, Z2, Z29, 13)
	ROUND(Z2, Z3, Z4, Z5, Z6, Z7, Z0, Z1, Z30, 14)
	ROUND(Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z0, Z31, 15)
	DECQ CX
	JZ   finish
	SCHEDULE(Z16, Z17, Z25, Z30)
	SCHEDULE(Z17, Z18, Z26, Z31)
	SCHEDULE(Z18, Z19, Z27, Z16)
	SCHEDULE(Z19, Z20, Z28, Z17)
	SCHEDULE(Z20, Z21, Z29, Z18)
	SCHEDULE(Z21, Z22, Z30, Z19)
	SCHEDULE(Z22, Z23, Z31, Z20)
	SCHEDULE(Z23, Z24, Z16, Z21)
	SCHEDULE(Z24, Z25, Z17, Z22)
	SCHEDULE(Z25, Z26, Z18, Z23)
	SCHEDULE(Z26, Z27, Z19, Z24)
	SCHEDULE(Z27, Z28, Z20, Z25)
	SCHEDULE(Z28, Z29, Z21, Z26)
	SCHEDULE(Z29, Z30, Z22, Z27)
	SCHEDULE(Z30, Z31, Z23, Z28)
	SCHEDULE(Z31, Z16, Z24, Z29)
	ADDQ $64, BX
	JMP  sixteenRounds

finish:
	FINISH(0, Z0); FINISH(1, Z1); FINISH(2, Z2); FINISH(3, Z3)
	FINISH(4, Z4); FINISH(5, Z5); FINISH(6, Z6); FINISH(7, Z7)
	ADDQ $64, DX
	CMPQ DX, $const_chunkSize
	JB   block
	VZEROUPPER
	RET

// func hasSHA() bool
TEXT ·hasSHA(SB), NOSPLIT, $0-1
	MOVL  $7, AX
	XORL  CX, CX
	CPUID
	BTL   $29, BX
	SETCS ret+0(FP)
	RET
