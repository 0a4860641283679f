import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;

/** Four threads fight for one monitor. The JVM times their waits. */
public class Synchronized {
    static volatile long sum;

    static void work(int rounds) {
        for (int i = 0; i < rounds; i++) sum += i;
    }

    public static void main(String[] arguments) throws Exception {
        var accounts = ManagementFactory.getThreadMXBean();
        accounts.setThreadContentionMonitoringEnabled(true);
        var threads = new Thread[4];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> {
                for (;;) {
                    synchronized (Synchronized.class) { work(30000); }
                    work(3000);
                }
            });
            threads[i].setDaemon(true);
            threads[i].start();
        }
        System.out.println("ready");
        for (var in = new BufferedReader(new InputStreamReader(System.in)); in.readLine() != null;) {
            long blocked = 0;
            for (var thread : threads) blocked += accounts.getThreadInfo(thread.getId()).getBlockedTime();
            System.out.println(blocked / 1e3);
        }
    }
}
