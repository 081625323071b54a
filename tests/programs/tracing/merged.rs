// rustc keeps one of the two functions, and no symbol or debug information for the other.
use std::hint::black_box;

#[repr(C)]
pub struct Coin { year: u64, value: u64, rest: [u8; 131056] }
#[repr(C)]
pub struct Stamp { country: u64, width: u64, rest: [u8; 131056] }

#[inline(never)]
fn value_of(coin: &Coin) -> u64 { unsafe { std::ptr::read_volatile(&coin.value) } }
#[inline(never)]
fn width_of(stamp: &Stamp) -> u64 { unsafe { std::ptr::read_volatile(&stamp.width) } }

fn untouched<T>() -> &'static [T] {
    let layout = std::alloc::Layout::array::<T>(400).unwrap();
    unsafe { &std::slice::from_raw_parts(std::alloc::alloc_zeroed(layout) as *const T, 400)[1..] }
}

#[inline(never)]
fn value(coins: &[Coin]) -> u64 { coins.iter().map(value_of).sum() }
#[inline(never)]
fn width(stamps: &[Stamp]) -> u64 { stamps.iter().map(width_of).fold(1, |a, b| a ^ b) }

extern "C" { fn prctl(option: i32, a: u64, b: u64, c: u64, d: u64) -> i32; }
const PR_SET_THP_DISABLE: i32 = 41;

fn main() {
    unsafe { prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) };
    black_box(value(black_box(&untouched()[..40])));
    black_box(width(black_box(&untouched()[..80])));
}
