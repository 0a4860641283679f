import java.util.concurrent.locks.ReentrantLock;

/** Computes three calls deep and holds a lock, for which another thread waits. */
public class Calls {
    static volatile long total;

    static long inner(long seed) {
        for (int i = 0; i < 20; i++) {
            seed = seed * 31 + (seed >> 7);
        }
        return seed;
    }

    static long middle(long seed) {
        return inner(seed) + inner(seed + 1);
    }

    static long outer(long seed) {
        for (int i = 0; i < 100; i++) {
            seed += middle(seed);
        }
        return seed;
    }

    public static void main(String[] arguments) {
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        new Thread(lock::lock).start();
        for (long i = 0; ; i++) {
            total += outer(i);
            if (i == 10000) {
                System.out.println("ready");
            }
        }
    }
}
