package android.content;

import android.app.NotificationManager;
import android.content.pm.ApplicationInfo;
import android.os.PowerManager;
import java.io.File;

public class Context {
    public final PowerManager powerManager = new PowerManager();
    public final NotificationManager notifications = new NotificationManager();
    public final ApplicationInfo info = new ApplicationInfo();
    public File home;
    public Intent stickyBattery;
    public BroadcastReceiver receiver;

    public Object getSystemService(String name) {
        return name.equals("power") ? powerManager : notifications;
    }

    public ApplicationInfo getApplicationInfo() {
        return info;
    }

    public File getNoBackupFilesDir() {
        return home;
    }

    public Intent registerReceiver(BroadcastReceiver newReceiver, IntentFilter filter) {
        receiver = newReceiver;
        return stickyBattery;
    }

    public void unregisterReceiver(BroadcastReceiver oldReceiver) {
        receiver = null;
    }
}
