// Computes for ever in two threads that share a mutex; with an argument, sleeps instead.
use std::sync::{Arc, Mutex};

mod store {
    pub struct Table(pub u64);

    impl Table {
        #[inline(always)]
        fn doze(&self) {
            std::thread::sleep(std::time::Duration::from_secs(self.0));
        }

        #[inline(never)]
        pub fn scan(&self) -> u64 {
            self.doze();
            unsafe { std::ptr::read_volatile(&self.0) }
        }
    }
}

fn work(shared: &Mutex<Vec<String>>) {
    for round in 0u64.. {
        let mut words = shared.lock().unwrap();
        words.push(round.to_string());
        words.sort();
        words.truncate(500);
    }
}

fn main() {
    println!("ready");
    if std::env::args().count() > 1 {
        println!("{}", store::Table(3600).scan());
    }
    let shared = Arc::new(Mutex::new(Vec::new()));
    let other = shared.clone();
    std::thread::spawn(move || work(&other));
    work(&shared);
}
