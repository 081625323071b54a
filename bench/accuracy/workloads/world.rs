//! A small simulation on Box, Vec, slices, enums, trait objects, Rc and HashMap.
#![allow(non_upper_case_globals)]
use std::cell::RefCell;
use std::collections::hash_map::DefaultHasher;
use std::collections::{HashMap, VecDeque};
use std::ffi::{c_char, c_void};
use std::hash::BuildHasherDefault;
use std::rc::Rc;

extern "C" {
    fn trace_track_owned(name: *const c_char, objects: *const c_void, size: usize, count: usize, owner: *const c_char);
    fn trace_round() -> bool;
}

/// The static gives the judge a plain name for the type.
macro_rules! track {
    ($name:ident: $type:ty, $objects:expr, $count:expr, $owner:literal) => {{
        #[used]
        static mut $name: *const $type = std::ptr::null();
        let (objects, count): (*const $type, usize) = ($objects, $count);
        let name = concat!(stringify!($name), "\0").as_ptr().cast();
        let owner = concat!($owner, "\0").as_ptr().cast();
        unsafe { trace_track_owned(name, objects.cast(), std::mem::size_of::<$type>(), count, owner) }
    }};
}

#[derive(Clone, Copy, Default)]
struct Point {
    x: f32,
    y: f32,
}

enum Behaviour {
    Rest { until: u32 },
    Walk { goal: Point, speed: f32 },
    Follow(usize),
}

struct Creature {
    is_hungry: bool,
    position: Point,
    energy: u64,
    species: u8,
    behaviour: Behaviour,
    herd: Rc<RefCell<Herd>>,
}

#[derive(Default)]
struct Herd {
    steps: u64,
    centre: Point,
}

#[derive(Default)]
struct Cell {
    visits: u32,
    food: f64,
    last_species: Option<u8>,
}

struct Score {
    key: u32,
    hits: u32,
    left: Option<Box<Score>>,
    right: Option<Box<Score>>,
}

enum Formula {
    Number(f64),
    Energy,
    Sum(Box<Formula>, Box<Formula>),
    Scaled { factor: f64, inner: Box<Formula> },
}

#[derive(Clone, Copy)]
struct Meal {
    creature: u16,
    amount: f64,
    time: u32,
}

trait Observer {
    fn observe(&mut self, creatures: &[Creature]);
}

#[derive(Default)]
struct Census {
    by_species: [u32; 4],
    hungry: u64,
}

#[derive(Default)]
struct Spread {
    widest: f32,
    samples: u32,
}

impl Observer for Census {
    fn observe(&mut self, creatures: &[Creature]) {
        creatures.iter().for_each(|creature| self.by_species[creature.species as usize] += 1);
        self.hungry += creatures.iter().filter(|creature| creature.is_hungry).count() as u64;
    }
}

impl Observer for Spread {
    fn observe(&mut self, creatures: &[Creature]) {
        for pair in creatures.windows(2) {
            self.widest = self.widest.max((pair[0].position.x - pair[1].position.x).abs());
            self.samples += 1;
        }
    }
}

type CellEntry = (u32, Cell);

struct World {
    time: u32,
    creatures: Vec<Creature>,
    cells: HashMap<u32, Cell, BuildHasherDefault<DefaultHasher>>,
    scores: Option<Box<Score>>,
    appetite: Box<Formula>,
    meals: VecDeque<Meal>,
    ranking: Vec<Meal>,
    observers: Vec<Box<dyn Observer>>,
}

fn formula(formula: Formula) -> Box<Formula> {
    let boxed = Box::new(formula);
    track!(tracked_formula: Formula, &*boxed, 1, "World.appetite");
    boxed
}

impl Formula {
    fn evaluate(&self, creature: &Creature) -> f64 {
        match self {
            Formula::Number(number) => *number,
            Formula::Energy => creature.energy as f64,
            Formula::Sum(left, right) => left.evaluate(creature) + right.evaluate(creature),
            Formula::Scaled { factor, inner } => factor * inner.evaluate(creature),
        }
    }
}

fn count_score(mut link: &mut Option<Box<Score>>, key: u32) {
    while let Some(score) = link {
        if score.key == key {
            score.hits += 1;
            return;
        }
        link = if key < score.key { &mut score.left } else { &mut score.right };
    }
    let score = link.insert(Box::new(Score { key, hits: 1, left: None, right: None }));
    track!(tracked_score: Score, &**score, 1, "World.scores");
}

impl Creature {
    fn approach(&mut self, goal: Point, speed: f32) {
        self.position.x += (goal.x - self.position.x) * speed;
        self.position.y += (goal.y - self.position.y) * speed;
        self.energy = self.energy.saturating_sub(1);
        let mut herd = self.herd.borrow_mut();
        herd.steps += 1;
        herd.centre.x = (herd.centre.x + self.position.x) / 2.0;
    }
}

impl World {
    fn act(&mut self, index: usize) {
        let goal = Point { x: (self.time * 7 % 8) as f32, y: (index % 8) as f32 };
        match self.creatures[index].behaviour {
            Behaviour::Rest { until } if until > self.time => {}
            Behaviour::Rest { .. } => self.creatures[index].behaviour = Behaviour::Walk { goal, speed: 0.25 },
            Behaviour::Walk { goal, speed } => self.creatures[index].approach(goal, speed),
            Behaviour::Follow(leader) => {
                let goal = self.creatures[leader].position;
                self.creatures[index].approach(goal, 0.5);
            }
        }
    }

    fn feed(&mut self) {
        for (index, creature) in self.creatures.iter_mut().enumerate().skip(self.time as usize % 3).step_by(3) {
            let key = creature.position.x as u32 * 8 + creature.position.y as u32;
            let amount = self.appetite.evaluate(creature);
            if let Some(cell) = self.cells.get_mut(&key) {
                cell.visits += 1;
                cell.food -= amount;
                creature.is_hungry = cell.last_species.replace(creature.species) == Some(creature.species);
            }
            creature.energy += key as u64 % 7;
            count_score(&mut self.scores, key * 37 % 64);
            self.meals.pop_front();
            self.meals.push_back(Meal { creature: index as u16, amount, time: self.time });
        }
    }

    #[inline(never)]
    fn step(&mut self) {
        self.time += 1;
        (0..self.creatures.len()).for_each(|index| self.act(index));
        self.feed();
        self.cells.values_mut().filter(|cell| cell.visits > 0).for_each(|cell| cell.food += 0.5);
        self.ranking.clear();
        self.ranking.extend(self.meals.iter().filter(|meal| meal.time + 8 > self.time));
        self.ranking.sort_unstable_by(|a, b| a.amount.total_cmp(&b.amount));
        let best = self.ranking[0].creature as usize;
        self.creatures[best].behaviour = Behaviour::Rest { until: self.time + 2 };
        for observer in &mut self.observers {
            observer.observe(&self.creatures);
        }
    }
}

fn new_creatures() -> Vec<Creature> {
    let herds: Vec<Rc<RefCell<Herd>>> = (0..3).map(|_| Rc::default()).collect();
    for herd in &herds {
        // The type behind an Rc is private, and was renamed in Rust 1.83. It starts with two counts.
        let name = "RcInner<core::cell::RefCell<world::Herd>>|RcBox<core::cell::RefCell<world::Herd>>\0".as_ptr();
        let (counts, owner) = (std::mem::size_of::<[usize; 2]>(), "Creature.herd in World.creatures\0".as_ptr());
        let (start, size) = (Rc::as_ptr(herd) as usize - counts, counts + std::mem::size_of::<RefCell<Herd>>());
        unsafe { trace_track_owned(name.cast(), start as *const c_void, size, 1, owner.cast()) }
    }
    let creature = |index: usize| Creature {
        is_hungry: false,
        position: Point::default(),
        energy: 50 + index as u64 * 11 % 17,
        species: index as u8 % 4,
        behaviour: if index % 4 == 3 { Behaviour::Follow(index - 1) } else { Behaviour::Rest { until: 0 } },
        herd: herds[index % 3].clone(),
    };
    (0..24).map(creature).collect()
}

fn main() {
    let (census, spread) = (Box::<Census>::default(), Box::<Spread>::default());
    track!(tracked_census: Census, &*census, 1, "World.observers");
    track!(tracked_spread: Spread, &*spread, 1, "World.observers");
    let scaled = formula(Formula::Scaled { factor: 0.1, inner: formula(Formula::Energy) });
    let mut world = Box::new(World {
        time: 0,
        creatures: new_creatures(),
        cells: (0..40).map(|key| (key, Cell::default())).collect(),
        scores: None,
        appetite: formula(Formula::Sum(scaled, formula(Formula::Number(1.0)))),
        meals: vec![Meal { creature: 0, amount: 0.0, time: 0 }; 16].into(),
        ranking: Vec::with_capacity(16),
        observers: vec![census, spread],
    });
    track!(tracked_world: World, &*world, 1, "");
    track!(tracked_creature: Creature, world.creatures.as_ptr(), world.creatures.len(), "World.creatures");
    track!(tracked_meal: Meal, world.meals.as_slices().0.as_ptr(), world.meals.len(), "World.meals");
    track!(tracked_meal: Meal, world.ranking.as_ptr(), world.ranking.capacity(), "World.ranking");
    let model: CellEntry = Default::default();
    let key_offset = &model.0 as *const u32 as usize - &model as *const CellEntry as usize;
    for key in world.cells.keys() {
        track!(tracked_cell: CellEntry, (key as *const u32 as usize - key_offset) as *const CellEntry, 1, "World.cells");
    }
    while unsafe { trace_round() } {
        world.step();
    }
}
