// One thread in each of Java's waits, for ever. Each is named after its wait.
import java.util.concurrent.locks.ReentrantLock;

public class Monitors {
    static void await(Object object) {
        synchronized (object) {
            try {
                object.wait();
            } catch (InterruptedException interruption) {
                throw new IllegalStateException(interruption);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        Object held = new Object();
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        synchronized (held) {
            new Thread(() -> await(held), "synchronized").start();
            new Thread(() -> await(new Object()), "wait").start();
            new Thread(lock::lock, "reentrant").start();
            System.out.println("ready");
            System.in.read();
            System.exit(0);
        }
    }
}
