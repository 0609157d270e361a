package android.os;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

public class Handler {
    private final Map<Runnable, Future<?>> waiting = new ConcurrentHashMap<>();

    public Handler(Looper looper) {}

    public boolean post(Runnable task) {
        Looper.MAIN.execute(crashing(task));
        return true;
    }

    public boolean postDelayed(Runnable task, long milliseconds) {
        waiting.put(task, Looper.MAIN.schedule(crashing(task), milliseconds, TimeUnit.MILLISECONDS));
        return true;
    }

    public void removeCallbacks(Runnable task) {
        Future<?> future = waiting.remove(task);
        if (future != null) {
            future.cancel(false);
        }
    }

    /** On a phone too, an exception on the main thread ends the app. */
    private static Runnable crashing(Runnable task) {
        return () -> {
            try {
                task.run();
            } catch (Throwable error) {
                error.printStackTrace();
                System.exit(1);
            }
        };
    }
}
