package adit.miner;

import android.app.Service;
import android.content.BroadcastReceiver;
import android.content.Context;
import android.content.Intent;
import android.content.IntentFilter;
import android.os.BatteryManager;
import android.os.Build;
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
    private static final String BATTERY_REMEDY = "Set adit's battery use to \"Unrestricted\" or \"Not optimised\" in"
            + " Android's settings, and close other apps to free memory.";
    private static final String ENDED = "The app was ended while it was at work, so it is not mining. If that was"
            + " not a restart of the phone, an update or your own doing, Android did it. " + BATTERY_REMEDY;
    private static final int ANDROID_12L = 32;
    private static final int ANDROID_14 = 34;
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
    /** What the miner last said: "idle", "paused", "testing" or "working", and a sentence. */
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
            Screen.show(null, ENDED);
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
        close(isBusy() ? ENDED : Screen.message);
    }

    @Override
    public IBinder onBind(Intent intent) {
        return null;
    }

    private boolean isBusy() {
        return !state.equals("idle");
    }

    /** From version 12 on, Android kills an app's busy child processes. Version 12 itself has no way to stop that. */
    private static String killed() {
        String remedy = "";
        if (Build.VERSION.SDK_INT >= ANDROID_14) {
            remedy = "Turn on \"Disable child process restrictions\" in the developer options. ";
        } else if (Build.VERSION.SDK_INT >= ANDROID_12L) {
            remedy = "From a computer, run \"adb shell settings put global settings_enable_monitor_phantom_procs false\". ";
        }
        return "Android has ended the miner, so it is not mining. " + remedy + BATTERY_REMEDY;
    }

    private void open() {
        if (miner != null) {
            return;
        }
        try {
            startForeground(Notices.STATE_ID, notices.state(sentence, isBusy()));
        } catch (IllegalStateException behindTheLockScreen) {
            // The activity asks again when it comes to the front.
            close(Screen.message);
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
                            close(wasKilled ? killed() : "The miner has ended with code " + code + ". " + lastLogLine);
                        }
                    }
                });
            }
        });
    }

    private void handleLine(String word, String rest) {
        if (word.equals("page")) {
            Screen.show(rest, Screen.message);
        } else if (word.equals("idle") && Screen.viewer == null && !state.equals("testing")) {
            // After a test the miner stays, since it holds the report.
            close(null);
        } else if (word.equals("failed") && Screen.viewer == null) {
            // Mining has stopped by itself, and the user has to learn why.
            close(rest);
        } else {
            boolean isNew = !word.equals(state) || !word.equals("working");
            boolean wasBusy = isBusy();
            state = word.equals("failed") ? "idle" : word;
            sentence = rest;
            Screen.isTesting = word.equals("testing");
            // Whoever starts new work has seen what went wrong with the old.
            Screen.show(Screen.link, isBusy() && !wasBusy ? null : Screen.message);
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
        if (isBusy() && (isPlugged || !state.equals("paused"))) {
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
        if (message != null && isBusy()) {
            notices.showFailure(message);
        }
        state = "idle";
        sentence = "Starting.";
        Screen.isTesting = false;
        busyMark.delete();
        wakeLock.release();
        // Its successor, which takes a number, came with API 24.
        stopForeground(true);
        stopSelf();
        Screen.show(null, message);
    }
}
