package adit.miner;

import android.app.Service;
import android.content.BroadcastReceiver;
import android.content.Context;
import android.content.Intent;
import android.content.IntentFilter;
import android.os.BatteryManager;
import android.os.Handler;
import android.os.IBinder;
import android.os.Looper;
import android.os.PowerManager;
import java.io.File;
import java.io.IOException;

/**
 * Runs the miner under a notification, and tells it of the battery and the heat. The miner decides what
 * follows from them. It starts idle, and only the page's Start button makes it mine.
 */
public final class MinerService extends Service {
    /** The activity has come to the front. */
    static final String OPEN = "open";
    /** The activity has been closed. */
    static final String LEAVE = "leave";
    /** The notification's button has been pressed. */
    static final String STOP = "stop";

    private static final long REPORT_INTERVAL_MILLISECONDS = 2000;
    private static final String KILLED = "Android has ended the miner, so it is not mining. From Android 14 on,"
            + " turn on \"Disable child process restrictions\" in the developer options. On Android 12L and 13,"
            + " run: adb shell settings put global settings_enable_monitor_phantom_procs false."
            + " Also set adit's battery use to \"Unrestricted\" in its app settings.";
    /** A child that SIGKILL has ended has one of these two codes, by the version of Android. */
    private static final int SIGKILL = 9;
    private static final int BY_SIGNAL = 128;

    private final Handler mainThread = new Handler(Looper.getMainLooper());
    private PowerManager power;
    private PowerManager.WakeLock wakeLock;
    private Notices notices;
    /** This folder is there while the miner is busy. If the next start finds it, the whole app was killed. */
    private File busyMark;
    private MinerProcess miner;
    /** The latest broadcast about the battery. */
    private Intent battery;
    /** What the miner last said: "idle", "paused" or "working", and a sentence. */
    private String state = "idle";
    private String sentence = "Starting.";

    private final BroadcastReceiver batteryReceiver = new BroadcastReceiver() {
        @Override
        public void onReceive(Context context, Intent intent) {
            battery = intent;
            report();
        }
    };

    private final Runnable tick = new Runnable() {
        @Override
        public void run() {
            report();
        }
    };

    @Override
    public void onCreate() {
        power = (PowerManager) getSystemService(POWER_SERVICE);
        wakeLock = power.newWakeLock(PowerManager.PARTIAL_WAKE_LOCK, "adit:mining");
        wakeLock.setReferenceCounted(false);
        notices = new Notices(this);
        busyMark = new File(getNoBackupFilesDir(), "busy");
        if (busyMark.delete()) {
            Screen.show(null, KILLED);
        }
        battery = registerReceiver(batteryReceiver, new IntentFilter(Intent.ACTION_BATTERY_CHANGED));
    }

    @Override
    public int onStartCommand(Intent intent, int flags, int id) {
        String action = intent == null ? LEAVE : intent.getAction();
        if (OPEN.equals(action)) {
            open();
        } else if (!isBusy()) {
            close(Screen.message);
        } else if (STOP.equals(action)) {
            miner.send("stop");
        }
        // Android is not to start it again by itself.
        return START_NOT_STICKY;
    }

    @Override
    public void onDestroy() {
        unregisterReceiver(batteryReceiver);
        // Android destroys a busy service only to save the battery.
        close(isBusy() ? KILLED : Screen.message);
    }

    @Override
    public IBinder onBind(Intent intent) {
        return null;
    }

    private boolean isBusy() {
        return !state.equals("idle");
    }

    private void open() {
        startForeground(Notices.STATE_ID, notices.state(sentence, isBusy()));
        if (miner != null) {
            return;
        }
        try {
            miner = new MinerProcess(new File(getApplicationInfo().nativeLibraryDir, "libadit.so"), getNoBackupFilesDir());
        } catch (IOException error) {
            close("The miner could not be started: " + error.getMessage());
            return;
        }
        listenTo(miner);
        report();
    }

    /** What a miner says after it has been closed is dropped. */
    private void listenTo(final MinerProcess child) {
        child.listen(new MinerProcess.Listener() {
            @Override
            public void onLine(final String word, final String rest) {
                mainThread.post(new Runnable() {
                    @Override
                    public void run() {
                        if (miner == child) {
                            handleLine(word, rest);
                        }
                    }
                });
            }

            @Override
            public void onExit(final int code, final String lastLogLine) {
                mainThread.post(new Runnable() {
                    @Override
                    public void run() {
                        if (miner == child) {
                            boolean wasKilled = code == SIGKILL || code == BY_SIGNAL + SIGKILL;
                            close(wasKilled ? KILLED : "The miner has ended with code " + code + ". " + lastLogLine);
                        }
                    }
                });
            }
        });
    }

    private void handleLine(String word, String rest) {
        if (word.equals("page")) {
            Screen.show(rest, Screen.message);
        } else if (word.equals("idle") && Screen.viewer == null) {
            close(null);
        } else if (word.equals("failed") && Screen.viewer == null) {
            // Mining has stopped by itself, and the user has to learn why.
            close(rest);
        } else {
            boolean isNew = !word.equals(state) || !word.equals("working");
            state = word.equals("failed") ? "idle" : word;
            sentence = rest;
            if (isBusy()) {
                busyMark.mkdir();
            } else {
                busyMark.delete();
            }
            // The hashrate changes too often to be shown each time.
            if (isNew) {
                notices.showState(sentence, isBusy());
                report();
            }
        }
    }

    /** Tells the miner about the phone, now and again every two seconds. If this stops, the miner pauses. */
    private void report() {
        mainThread.removeCallbacks(tick);
        if (miner == null) {
            return;
        }
        boolean hasBattery = battery != null && battery.getBooleanExtra(BatteryManager.EXTRA_PRESENT, true);
        boolean isPlugged = !hasBattery || battery.getIntExtra(BatteryManager.EXTRA_PLUGGED, 0) != 0;
        String charge = "-";
        String celsius = "-";
        if (hasBattery) {
            int scale = Math.max(1, battery.getIntExtra(BatteryManager.EXTRA_SCALE, 100));
            charge = String.valueOf(100 * battery.getIntExtra(BatteryManager.EXTRA_LEVEL, 0) / scale);
            celsius = String.valueOf(battery.getIntExtra(BatteryManager.EXTRA_TEMPERATURE, 0) / 10.0);
        }
        if (isBusy()) {
            notices.showState(sentence, true);
        }
        miner.send("phone " + charge + " " + isPlugged + " " + celsius + " " + LaterApis.thermalStatus(power)
                + " " + notices.areShown());
        // A phone that is paused on its battery may sleep. Plugging it in wakes it.
        if (state.equals("working") || isBusy() && isPlugged) {
            wakeLock.acquire();
        } else {
            wakeLock.release();
        }
        mainThread.postDelayed(tick, REPORT_INTERVAL_MILLISECONDS);
    }

    /** Ends the miner and the service. {@code message} says what has gone wrong, if anything has. */
    @SuppressWarnings("deprecation")
    private void close(String message) {
        if (miner != null) {
            miner.close();
            miner = null;
        }
        if (message != null && isBusy() && !message.equals(Screen.message)) {
            notices.showFailure(message);
        }
        state = "idle";
        sentence = "Starting.";
        busyMark.delete();
        wakeLock.release();
        // Its successor, which takes a number, came with API 24.
        stopForeground(true);
        stopSelf();
        Screen.show(null, message);
    }
}
