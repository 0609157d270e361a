package android.app;

import android.os.Build;

public class NotificationChannel {
    public final String id;
    public volatile int importance;

    public NotificationChannel(String id, CharSequence name, int importance) {
        Build.require(26);
        this.id = id;
        this.importance = importance;
    }

    public int getImportance() {
        return importance;
    }
}
