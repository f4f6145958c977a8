//! Encodes a tape. `rbx` points to the scratch space. Every result is stored there at once and also kept in a
//! register, so a register can be given up at any time and a call needs no saving.

use crate::engine::tape::{Code, Instruction};
use crate::graph::{Binary, Op, Unary};

pub(super) type Function = unsafe extern "C" fn(*mut f64);

/// An address is a signed 32-bit count of bytes.
pub(super) const REACH: usize = 1 << 28;

type Register = u8;
/// The registers below this one hold numbers of the scratch space. It holds masks and constants.
const SPARE: Register = 15;

#[derive(Clone, Copy)]
enum Source {
    Register(Register),
    Scratch(u32),
}

/// The fields of a VEX instruction: its opcode map, its W bit and implied prefix, and its opcode.
#[derive(Clone, Copy)]
struct Opcode(u8, u8, u8);

const LOAD: Opcode = Opcode(1, 0x03, 0x10);
const STORE: Opcode = Opcode(1, 0x03, 0x11);
const MOVE: Opcode = Opcode(1, 0x01, 0x28);
const MOVE_FROM_INTEGER: Opcode = Opcode(1, 0x81, 0x6e);
const SQRT: Opcode = Opcode(1, 0x03, 0x51);
const AND: Opcode = Opcode(1, 0x01, 0x54);
const XOR: Opcode = Opcode(1, 0x01, 0x57);
const ADD: Opcode = Opcode(1, 0x03, 0x58);
const MUL: Opcode = Opcode(1, 0x03, 0x59);
const SUB: Opcode = Opcode(1, 0x03, 0x5c);
const DIV: Opcode = Opcode(1, 0x03, 0x5e);
const COMPARE: Opcode = Opcode(1, 0x03, 0xc2);
const BLEND: Opcode = Opcode(3, 0x01, 0x4b);
/// These take the addend from the result's register.
const MUL_ADD: Opcode = Opcode(2, 0x81, 0xb9);
const MUL_SUB: Opcode = Opcode(2, 0x81, 0xbb);
const SUB_MUL: Opcode = Opcode(2, 0x81, 0xbd);

/// What [`COMPARE`] tests. Only the last holds for a NaN.
const EQUAL: u8 = 0;
const LESS: u8 = 1;
const LESS_EQUAL: u8 = 2;
const NOT_EQUAL: u8 = 4;

const PUSH_RBX: &[u8] = &[0x53];
const RBX_FROM_RDI: &[u8] = &[0x48, 0x89, 0xfb];
const RAX_FROM_NUMBER: &[u8] = &[0x48, 0xb8];
const RDI_FROM_NUMBER: &[u8] = &[0x48, 0xbf];
const CALL_RAX: &[u8] = &[0xff, 0xd0];
const POP_RBX_AND_RETURN: &[u8] = &[0x5b, 0xc3];

extern "C" fn exp(x: f64) -> f64 {
    x.exp()
}

extern "C" fn ln(x: f64) -> f64 {
    x.ln()
}

extern "C" fn other(op: &Op, a: f64, b: f64, c: f64) -> f64 {
    op.on_numbers([a, b, c])
}

/// Appends a [`Function`] that runs the instructions. It holds the addresses of `others`.
pub(super) fn append_function(bytes: &mut Vec<u8>, instructions: &[Instruction], others: &[Op]) {
    // The push also aligns the stack for calls.
    bytes.extend([PUSH_RBX, RBX_FROM_RDI].concat());
    let mut encoder =
        Encoder { bytes, held: [None; SPARE as usize], last_use: [0; SPARE as usize], clock: 0 };
    instructions.iter().for_each(|instruction| encoder.instruction(instruction, others));
    bytes.extend(POP_RBX_AND_RETURN);
}

struct Encoder<'a> {
    bytes: &'a mut Vec<u8>,
    /// The offset of the number in each register.
    held: [Option<u32>; SPARE as usize],
    last_use: [usize; SPARE as usize],
    clock: usize,
}

impl Encoder<'_> {
    fn instruction(&mut self, &Instruction { code, out, args: [a, b, c] }: &Instruction, others: &[Op]) {
        let result = match code {
            Code::Copy => {
                let result = self.fresh();
                self.copy(result, a);
                result
            }
            Code::Neg => self.with_bits(XOR, a, (-0.0_f64).to_bits()),
            Code::Add => self.arithmetic(ADD, a, b),
            Code::Sub => self.arithmetic(SUB, a, b),
            Code::Mul => self.arithmetic(MUL, a, b),
            Code::Div => self.arithmetic(DIV, a, b),
            Code::Sqrt => self.arithmetic(SQRT, a, a),
            Code::MulAdd => self.fused(MUL_ADD, [a, b, c]),
            Code::MulSub => self.fused(MUL_SUB, [a, b, c]),
            Code::SubMul => self.fused(SUB_MUL, [a, b, c]),
            Code::Less => self.compare(LESS, a, b),
            Code::Select => {
                let ([condition, yes, no], result) = ([a, b, c].map(|arg| self.loaded(arg)), self.fresh());
                self.mask_unless_zero(condition);
                self.encode(BLEND, result, no, Source::Register(yes));
                self.bytes.push(SPARE << 4);
                result
            }
            Code::Exp => self.call(exp as *const (), &[a]),
            Code::Ln => self.call(ln as *const (), &[a]),
            Code::Other(index) => match &others[usize::from(index)] {
                Op::Unary(Unary::Abs) => self.with_bits(AND, a, u64::MAX >> 1),
                Op::Binary(Binary::Equal) => self.compare(EQUAL, a, b),
                Op::Binary(Binary::LessEqual) => self.compare(LESS_EQUAL, a, b),
                Op::Binary(Binary::Gate) => {
                    let (result, gate) = (self.arithmetic(MUL, a, b), self.loaded(a));
                    self.mask_unless_zero(gate);
                    self.encode(AND, result, result, Source::Register(SPARE));
                    result
                }
                op => {
                    self.set_integer(RDI_FROM_NUMBER, std::ptr::from_ref(op).expose_provenance() as u64);
                    self.call(other as *const (), &[a, b, c])
                }
            },
        };
        self.encode(STORE, result, 0, Source::Scratch(out));
        self.held.iter_mut().filter(|held| **held == Some(out)).for_each(|held| *held = None);
        self.held[usize::from(result)] = Some(out);
    }

    fn arithmetic(&mut self, opcode: Opcode, a: u32, b: u32) -> Register {
        let (a, b, result) = (self.loaded(a), self.find(b), self.fresh());
        self.encode(opcode, result, a, b);
        result
    }

    fn fused(&mut self, opcode: Opcode, [a, b, addend]: [u32; 3]) -> Register {
        let (a, b, _) = (self.loaded(a), self.find(b), self.find(addend));
        let result = self.fresh();
        self.copy(result, addend);
        self.encode(opcode, result, a, b);
        result
    }

    fn compare(&mut self, test: u8, a: u32, b: u32) -> Register {
        let result = self.arithmetic(COMPARE, a, b);
        self.bytes.push(test);
        self.set_spare(1.0_f64.to_bits());
        self.encode(AND, result, result, Source::Register(SPARE));
        result
    }

    fn with_bits(&mut self, opcode: Opcode, x: u32, bits: u64) -> Register {
        let (x, result) = (self.loaded(x), self.fresh());
        self.set_spare(bits);
        self.encode(opcode, result, x, Source::Register(SPARE));
        result
    }

    /// Sets all the bits of [`SPARE`] unless `x` is 0, and else none.
    fn mask_unless_zero(&mut self, x: Register) {
        self.encode(XOR, SPARE, SPARE, Source::Register(SPARE));
        self.encode(COMPARE, SPARE, x, Source::Register(SPARE));
        self.bytes.push(NOT_EQUAL);
    }

    fn call(&mut self, function: *const (), args: &[u32]) -> Register {
        for (register, &arg) in (0..).zip(args) {
            self.copy(register, arg);
            self.held[usize::from(register)] = None;
        }
        self.set_integer(RAX_FROM_NUMBER, function.expose_provenance() as u64);
        self.bytes.extend(CALL_RAX);
        self.held.fill(None);
        self.touch(0)
    }

    fn set_spare(&mut self, bits: u64) {
        self.set_integer(RAX_FROM_NUMBER, bits);
        // The first integer register is `rax`.
        self.encode(MOVE_FROM_INTEGER, SPARE, 0, Source::Register(0));
    }

    fn set_integer(&mut self, opcode: &[u8], bits: u64) {
        self.bytes.extend(opcode.iter().chain(&bits.to_le_bytes()));
    }

    fn copy(&mut self, to: Register, offset: u32) {
        let from = self.find(offset);
        self.encode(if matches!(from, Source::Register(_)) { MOVE } else { LOAD }, to, 0, from);
    }

    fn find(&mut self, offset: u32) -> Source {
        match self.held.iter().position(|&held| held == Some(offset)) {
            Some(register) => Source::Register(self.touch(register as Register)),
            None => Source::Scratch(offset),
        }
    }

    fn loaded(&mut self, offset: u32) -> Register {
        if let Source::Register(register) = self.find(offset) {
            return register;
        }
        let register = self.fresh();
        self.copy(register, offset);
        self.held[usize::from(register)] = Some(offset);
        register
    }

    /// The register that has gone unused for longest, and so is none of the current instruction's.
    fn fresh(&mut self) -> Register {
        let register = (0..SPARE).min_by_key(|&register| self.last_use[usize::from(register)]).unwrap_or(0);
        self.held[usize::from(register)] = None;
        self.touch(register)
    }

    fn touch(&mut self, register: Register) -> Register {
        self.clock += 1;
        self.last_use[usize::from(register)] = self.clock;
        register
    }

    /// `result = first op second`. An instruction with no first operand takes register 0 there.
    fn encode(
        &mut self,
        Opcode(map, prefix, opcode): Opcode,
        result: Register,
        first: Register,
        second: Source,
    ) {
        const RBX: u8 = 3;
        let (mode, base) = match second {
            Source::Register(register) => (0b11, register),
            Source::Scratch(_) => (0b10, RBX),
        };
        // The prefix holds the fourth bit of two registers, and all of the third, inverted.
        let high_bits = (!result & 8) << 4 | 0x40 | (!base & 8) << 2;
        self.bytes.extend([
            0xc4,
            high_bits | map,
            prefix | (!first & 15) << 3,
            opcode,
            mode << 6 | (result & 7) << 3 | base & 7,
        ]);
        if let Source::Scratch(offset) = second {
            self.bytes.extend((offset * size_of::<f64>() as u32).to_le_bytes());
        }
    }
}
