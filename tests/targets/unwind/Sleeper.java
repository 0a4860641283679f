/** Sleeps in the JVM's native code, under Java frames. */
public class Sleeper {
    public static void main(String[] arguments) throws InterruptedException {
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
