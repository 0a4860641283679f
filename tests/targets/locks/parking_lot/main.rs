//! Four threads fight for one parking_lot mutex, and time their waits. One more is idle.
use parking_lot::{Condvar, Mutex};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

static TABLE: Mutex<()> = parking_lot::const_mutex(());
static WAITED_NS: AtomicU64 = AtomicU64::new(0);

fn burn(rounds: u64) {
    for round in 0..rounds {
        unsafe { std::ptr::read_volatile(&round) };
    }
}

fn timed<T>(call: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = call();
    WAITED_NS.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
    result
}

fn serve() {
    loop {
        burn(40_000);
        let guard = timed(|| TABLE.lock());
        burn(400_000);
        timed(|| drop(guard));
    }
}

fn main() {
    std::thread::spawn(|| Condvar::new().wait(&mut Mutex::new(()).lock()));
    for _ in 0..4 {
        std::thread::spawn(serve);
    }
    println!("ready");
    for _ in std::io::stdin().lines() {
        println!("{}", WAITED_NS.load(Relaxed) as f64 / 1e9);
    }
}
