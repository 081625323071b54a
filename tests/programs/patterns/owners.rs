// The ways in which Rust code reaches a field; pointers.c explains the comments.
use std::hint::black_box;

pub struct Body {
    pub alive: bool,
    pub mass: u64,
    pub charge: u16,
}

pub struct Scene {
    pub bodies: Vec<Body>,
    pub centre: Box<Body>,
}

pub enum Shape {
    Dot,
    Circle { radius: u32 },
    Slab { depth: u64 },
}

/* expect: owners::Body.charge */
#[no_mangle]
#[inline(never)]
pub fn in_slice(bodies: &[Body]) -> u64 {
    bodies.iter().map(|body| body.charge as u64).sum()
}

/* expect: owners::Body.mass
 * allow: owners::Scene.bodies... */
#[no_mangle]
#[inline(never)]
pub fn in_vec(scene: &Scene, index: usize) -> u64 {
    scene.bodies[index].mass
}

/* expect: owners::Scene.centre owners::Body.alive */
#[no_mangle]
#[inline(never)]
pub fn in_box(scene: &Scene) -> bool {
    scene.centre.alive
}

/* expect: owners::Shape...radius owners::Shape...depth
 * allow: owners::Shape... */
#[no_mangle]
#[inline(never)]
pub fn in_enum(shape: &Shape) -> u64 {
    match shape {
        Shape::Dot => 1,
        Shape::Circle { radius } => *radius as u64 * 3,
        Shape::Slab { depth } => *depth + 5,
    }
}

fn main() {
    let body = || Body { alive: true, mass: 2, charge: 3 };
    let scene = black_box(Scene { bodies: vec![body()], centre: Box::new(body()) });
    let shapes = black_box([Shape::Dot, Shape::Circle { radius: 1 }, Shape::Slab { depth: 2 }]);
    black_box((in_slice(&scene.bodies), in_vec(&scene, black_box(0)), in_box(&scene), in_enum(&shapes[1])));
}
