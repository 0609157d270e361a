package adit.miner;

import android.app.Notification;
import android.app.NotificationManager;
import android.app.PendingIntent;
import android.content.Context;
import android.content.Intent;
import android.graphics.drawable.Icon;

/** The notification that is there whenever the miner is, and the one that tells of its death. */
final class Notices {
    static final int STATE_ID = 1;
    static final int FAILURE_ID = 2;
    private static final String CHANNEL = "Mining";

    private final Context context;
    private final NotificationManager manager;

    Notices(Context context) {
        this.context = context;
        manager = (NotificationManager) context.getSystemService(Context.NOTIFICATION_SERVICE);
    }

    boolean areShown() {
        return LaterApis.isChannelShown(manager, CHANNEL);
    }

    /** Its button stops the work, or closes a miner that has none. */
    Notification state(String text, boolean isBusy) {
        Intent intent = new Intent(context, MinerService.class).setAction(MinerService.STOP);
        PendingIntent stop = PendingIntent.getService(context, 0, intent, PendingIntent.FLAG_IMMUTABLE);
        Notification.Action button = new Notification.Action.Builder((Icon) null, isBusy ? "Stop" : "Close", stop).build();
        return builder(text).setOngoing(true).setOnlyAlertOnce(true).addAction(button).build();
    }

    void showState(String text, boolean isBusy) {
        manager.notify(STATE_ID, state(text, isBusy));
    }

    void showFailure(String text) {
        manager.notify(FAILURE_ID, builder(text).setAutoCancel(true).build());
    }

    /** Android 7 has only the constructor with no channel. */
    @SuppressWarnings("deprecation")
    private Notification.Builder builder(String text) {
        Intent open = new Intent(context, MainActivity.class);
        Notification.Builder builder = new Notification.Builder(context)
                .setSmallIcon(R.drawable.notification)
                .setContentTitle("adit")
                .setContentText(text)
                .setStyle(new Notification.BigTextStyle().bigText(text))
                .setContentIntent(PendingIntent.getActivity(context, 0, open, PendingIntent.FLAG_IMMUTABLE));
        LaterApis.putInChannel(builder, manager, CHANNEL);
        return builder;
    }
}
