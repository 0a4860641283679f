// One thread in each wait of Rust's library, for ever. Each is named after its wait.
use std::sync::{mpsc, Arc, Condvar, Mutex, RwLock};
use std::thread;

fn start(name: &str, wait: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(wait).unwrap();
}

fn main() {
    let locks = Arc::new((Mutex::new(0), RwLock::new(0)));
    let _held = (locks.0.lock(), locks.1.write());
    let (for_mutex, for_reader, for_writer) = (locks.clone(), locks.clone(), locks.clone());
    let (_sender, receiver) = mpsc::channel::<i32>();
    start("mutex", move || drop(for_mutex.0.lock()));
    start("reader", move || drop(for_reader.1.read()));
    start("writer", move || drop(for_writer.1.write()));
    start("channel", move || drop(receiver.recv()));
    start("condition", || {
        let own = Mutex::new(0);
        drop(Condvar::new().wait_while(own.lock().unwrap(), |_| true));
    });
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
