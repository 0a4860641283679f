// Sorts for ever in a second thread.
fn main() {
    let worker = std::thread::spawn(|| loop {
        let mut words: Vec<String> = (0..999).map(|number| (number * 7 % 999).to_string()).collect();
        words.sort();
        assert_eq!(words[0], "0");
    });
    println!("ready");
    worker.join().unwrap();
}
