package android.app;

import android.content.Context;

public class Service extends Context {
    public volatile boolean isStopped;
    private int foregroundId;

    public void startForeground(int id, Notification notification) {
        foregroundId = id;
        notifications.notify(id, notification);
    }

    public void stopForeground(boolean removesNotification) {
        notifications.shown.remove(foregroundId);
    }

    public void stopSelf() {
        isStopped = true;
    }
}
