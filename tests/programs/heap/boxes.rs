// Boxes, a vector and a map, through Rust's default allocator.
use std::collections::HashMap;
use std::hint::black_box;

pub struct Order {
    id: u64,
    price: u64,
    note: [u64; 4],
}

pub struct Tick {
    at: u64,
    size: u32,
}

#[inline(never)]
fn make_order(id: u64) -> Box<Order> {
    Box::new(Order { id, price: id * 3, note: [id; 4] })
}

#[inline(never)]
fn make_ticks(count: u64) -> Vec<Tick> {
    let mut ticks = Vec::new();
    for at in 0..count {
        ticks.push(Tick { at, size: 1 });
    }
    ticks
}

#[inline(never)]
fn make_index(count: u64) -> HashMap<u64, u32> {
    let mut index = HashMap::new();
    for key in 0..count {
        index.insert(key, 1);
    }
    index
}

#[inline(never)]
fn make_label(number: u64) -> String {
    format!("order number {}", number)
}

fn main() {
    black_box(make_label(black_box(7)));
    let mut orders = Vec::with_capacity(500);
    for id in 0..black_box(500) {
        orders.push(make_order(id));
    }
    let ticks = make_ticks(black_box(1000));
    let index = make_index(black_box(1000));
    let sum: u64 = orders.iter().map(|order| order.id + order.price + order.note[1]).sum();
    println!("{} {} {}", sum, ticks[7].at + u64::from(ticks[7].size), black_box(&index).len());
}
