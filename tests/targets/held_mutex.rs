// One thread waits for a mutex whose data is laid out like the owner of one of glibc's.
use std::sync::Mutex;

static ACCOUNTS: Mutex<[u64; 4]> = Mutex::new([0; 4]);

fn main() {
    let mut held = ACCOUNTS.lock().unwrap();
    held[0] = u64::from(std::process::id()) | 1 << 32;
    std::thread::spawn(|| drop(ACCOUNTS.lock()));
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    std::process::exit(0);
}
