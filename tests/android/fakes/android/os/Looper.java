package android.os;

import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;

/** The main thread. */
public class Looper {
    public static final ScheduledExecutorService MAIN = Executors.newSingleThreadScheduledExecutor();

    public static Looper getMainLooper() {
        return new Looper();
    }
}
