package adit.miner;

/** What the service has the activity show. Only the main thread uses it. */
final class Screen {
    /** The page's address with its token, while the miner runs. */
    static String link;
    /** What has gone wrong, until the user has read it. */
    static String message;
    /** Whether a test of the phone is running. */
    static boolean isTesting;
    /** The activity's way to hear of a change, while there is an activity. */
    static Runnable viewer;

    private Screen() {}

    static void show(String newLink, String newMessage) {
        link = newLink;
        message = newMessage;
        if (viewer != null) {
            viewer.run();
        }
    }
}
