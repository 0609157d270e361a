package android.app;

import android.content.Context;
import android.content.Intent;

public class PendingIntent {
    public Intent intent;

    public static PendingIntent getService(Context context, int request, Intent intent, int flags) {
        PendingIntent pending = new PendingIntent();
        pending.intent = intent;
        return pending;
    }

    public static PendingIntent getActivity(Context context, int request, Intent intent, int flags) {
        return getService(context, request, intent, flags);
    }
}
