/** Computes in Java's own code. */
public class Busy {
    static volatile long total;

    public static void main(String[] arguments) {
        System.out.println("ready");
        for (long i = 0; ; i++) {
            total += i * i;
        }
    }
}
