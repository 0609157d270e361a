package android.app;

import android.content.Context;
import android.graphics.drawable.Icon;

public class Notification {
    public String text;
    public String channel = "";
    public Action button;

    public static class Action {
        public String title;
        public PendingIntent intent;

        public static class Builder {
            private final Action action = new Action();

            public Builder(Icon icon, CharSequence title, PendingIntent intent) {
                action.title = title.toString();
                action.intent = intent;
            }

            public Action build() {
                return action;
            }
        }
    }

    public static class Style {}

    public static class BigTextStyle extends Style {
        public BigTextStyle bigText(CharSequence text) {
            return this;
        }
    }

    public static class Builder {
        private final Notification notification = new Notification();

        public Builder(Context context) {}

        public Builder setContentText(CharSequence text) {
            notification.text = text.toString();
            return this;
        }

        public Builder setChannelId(String channel) {
            notification.channel = channel;
            return this;
        }

        public Builder addAction(Action button) {
            notification.button = button;
            return this;
        }

        public Builder setSmallIcon(int icon) {
            return this;
        }

        public Builder setContentTitle(CharSequence title) {
            return this;
        }

        public Builder setStyle(Style style) {
            return this;
        }

        public Builder setContentIntent(PendingIntent intent) {
            return this;
        }

        public Builder setOngoing(boolean isOngoing) {
            return this;
        }

        public Builder setOnlyAlertOnce(boolean alertsOnce) {
            return this;
        }

        public Builder setAutoCancel(boolean isCancelled) {
            return this;
        }

        public Notification build() {
            return notification;
        }
    }
}
