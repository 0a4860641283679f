import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

/** A thread in each kind of wait, and a deadlock of a monitor and a ReentrantLock. */
public class Bank {
    static final Object vault = new Object(), bell = new Object();
    static final ReentrantLock till = new ReentrantLock();
    static final CountDownLatch bothHold = new CountDownLatch(2);
    static volatile long sum;

    interface Job {
        void run() throws Exception;
    }

    static void deposit() throws Exception {
        synchronized (vault) {
            bothHold.countDown();
            bothHold.await();
            till.lock();
        }
    }

    static void withdraw() throws Exception {
        till.lock();
        bothHold.countDown();
        bothHold.await();
        synchronized (vault) {
            sum++;
        }
    }

    static void awaitBell() throws Exception {
        synchronized (bell) {
            bell.wait();
        }
    }

    static void count() {
        for (;;)
            sum++;
    }

    static Thread start(String name, Job job) {
        Thread thread = new Thread(() -> {
            try {
                job.run();
            } catch (Exception e) {
                throw new RuntimeException(e);
            }
        }, name);
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        ServerSocket door = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        start("depositor", Bank::deposit);
        start("withdrawer", Bank::withdraw);
        start("clerk", Bank::awaitBell);
        start("teller", () -> new LinkedBlockingQueue<>().take());
        start("guard", () -> Thread.sleep(Long.MAX_VALUE));
        start("porter", () -> door.accept());
        Thread counter = start("counter", Bank::count);
        System.out.println("ready");
        counter.join();
    }
}
