package android.app;

import android.os.Build;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

public class NotificationManager {
    public final Map<Integer, Notification> shown = new ConcurrentHashMap<>();
    public final Map<String, NotificationChannel> channels = new ConcurrentHashMap<>();
    public volatile boolean isAllowed = true;

    public void notify(int id, Notification notification) {
        if (Build.VERSION.SDK_INT >= 26 && !channels.containsKey(notification.channel)) {
            throw new IllegalArgumentException("the notification has no channel");
        }
        shown.put(id, notification);
    }

    public boolean areNotificationsEnabled() {
        return isAllowed;
    }

    public void createNotificationChannel(NotificationChannel channel) {
        channels.putIfAbsent(channel.id, channel);
    }

    public NotificationChannel getNotificationChannel(String id) {
        Build.require(26);
        return channels.get(id);
    }
}
