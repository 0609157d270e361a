package adit.miner;

import android.app.Notification;
import android.app.NotificationManager;
import android.os.Build;
import android.os.PowerManager;

/**
 * The calls that came after API 23, which is the last that Debian has a library for. Each is made by
 * reflection, and only on the versions of Android that have it.
 */
final class LaterApis {
    private static final int ANDROID_8 = 26;
    private static final int ANDROID_10 = 29;
    private static final int IMPORTANCE_NONE = 0;
    /** A notification of this importance is shown, and makes no sound. */
    private static final int IMPORTANCE_LOW = 2;

    private LaterApis() {}

    /** Makes the channel if it is not there. */
    static void putInChannel(Notification.Builder builder, NotificationManager manager, String name) {
        if (Build.VERSION.SDK_INT < ANDROID_8) {
            return;
        }
        try {
            Class<?> type = Class.forName("android.app.NotificationChannel");
            Object channel = type.getConstructor(String.class, CharSequence.class, int.class)
                    .newInstance(name, name, IMPORTANCE_LOW);
            NotificationManager.class.getMethod("createNotificationChannel", type).invoke(manager, channel);
            Notification.Builder.class.getMethod("setChannelId", String.class).invoke(builder, name);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    /** Whether the user lets the app show notifications in this channel. */
    static boolean isChannelShown(NotificationManager manager, String name) {
        if (!(Boolean) get(manager, "areNotificationsEnabled")) {
            return false;
        } else if (Build.VERSION.SDK_INT < ANDROID_8) {
            return true;
        }
        try {
            Object channel = NotificationManager.class.getMethod("getNotificationChannel", String.class)
                    .invoke(manager, name);
            return channel != null && (Integer) get(channel, "getImportance") != IMPORTANCE_NONE;
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    /** From 0 for none to 6. Before Android 10 there is only the battery's temperature to go by. */
    static int thermalStatus(PowerManager power) {
        return Build.VERSION.SDK_INT < ANDROID_10 ? 0 : (Integer) get(power, "getCurrentThermalStatus");
    }

    private static Object get(Object target, String method) {
        try {
            return target.getClass().getMethod(method).invoke(target);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }
}
