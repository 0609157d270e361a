package adit.miner;

import android.app.Notification;
import android.content.Intent;
import android.os.Looper;
import java.io.File;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Callable;

/** The app's service on a made-up phone, and what a user can do and see there. */
final class Phone {
    /** Far beyond what anything takes. It only turns a hang into a failure. */
    private static final long PATIENCE_NANOSECONDS = 300_000_000_000L;

    final MinerService service = new MinerService();

    /** Opens the app, whose files are in {@code home}. */
    Phone(File libraries, File home) throws Exception {
        service.info.nativeLibraryDir = libraries.getPath();
        service.home = home;
        service.stickyBattery = battery(true, 30);
        onMainThread(() -> {
            Screen.show(null, null);
            Screen.viewer = () -> {};
            service.onCreate();
        });
        tell(MinerService.OPEN);
    }

    static void check(boolean holds, String what) {
        if (!holds) {
            throw new AssertionError("it is not so that " + what);
        }
    }

    static void onMainThread(Runnable task) throws Exception {
        Looper.MAIN.submit(task).get();
    }

    static String link() throws Exception {
        return Looper.MAIN.submit(() -> Screen.link).get();
    }

    static String message() throws Exception {
        return Looper.MAIN.submit(() -> String.valueOf(Screen.message)).get();
    }

    void await(String what, Callable<Boolean> condition) throws Exception {
        long start = System.nanoTime();
        while (!condition.call()) {
            check(System.nanoTime() - start < PATIENCE_NANOSECONDS, what + ". The notification says: " + text());
            Thread.sleep(20);
        }
    }

    void tell(String action) throws Exception {
        onMainThread(() -> service.onStartCommand(new Intent(service, MinerService.class).setAction(action), 0, 0));
    }

    private static Intent battery(boolean isPlugged, int celsius) {
        Intent intent = new Intent(null, null);
        intent.extras.put("level", 160);
        intent.extras.put("scale", 200);
        intent.extras.put("plugged", isPlugged ? 1 : 0);
        intent.extras.put("temperature", 10 * celsius);
        return intent;
    }

    void setBattery(boolean isPlugged, int celsius) throws Exception {
        onMainThread(() -> service.receiver.onReceive(service, battery(isPlugged, celsius)));
    }

    Notification notification() {
        return service.notifications.shown.get(Notices.STATE_ID);
    }

    String text() {
        Notification notification = notification();
        return notification == null ? "" : notification.text;
    }

    void awaitText(String part) throws Exception {
        await("the notification says \"" + part + "\"", () -> text().contains(part));
    }

    /** Asks the miner as its page does. With a {@code body}, it is a POST. The reply starts with its status. */
    static String ask(String link, String path, String body, boolean hasToken) throws IOException {
        String[] parts = link.split("#token=");
        HttpURLConnection connection = (HttpURLConnection) URI.create(parts[0] + path).toURL().openConnection();
        connection.setRequestProperty("Authorization", "Bearer " + (hasToken ? parts[1] : "none"));
        if (body != null) {
            connection.setDoOutput(true);
            connection.getOutputStream().write(body.getBytes(StandardCharsets.UTF_8));
        }
        int code = connection.getResponseCode();
        byte[] reply = (code < 400 ? connection.getInputStream() : connection.getErrorStream()).readAllBytes();
        return code + " " + new String(reply, StandardCharsets.UTF_8);
    }

    /** Uses one of the page's controls. Single quotes stand for double ones. */
    void press(String action) throws Exception {
        await("the page is there", () -> link() != null);
        String reply = ask(link(), "api/control", action.replace('\'', '"'), true);
        check(reply.startsWith("200"), "the miner takes " + action + ": " + reply);
    }
}
