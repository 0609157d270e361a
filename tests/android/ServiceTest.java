package adit.miner;

import static adit.miner.Phone.check;

import android.os.Build;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;

/** The service's logic, with fakes of Android's classes and the real executable. tests/android/run runs this. */
final class ServiceTest {
    private static final String START = "{'action':'start'}";

    private final File libraries;
    private final File home;
    private final MockPool pool = new MockPool();
    private Phone phone;

    private ServiceTest(Path folder, int apiLevel) throws Exception {
        Build.VERSION.SDK_INT = apiLevel;
        libraries = folder.resolve("lib").toFile();
        home = Files.createTempDirectory(folder, "home").toFile();
        pool.start();
        phone = new Phone(libraries, home);
    }

    /** The argument is a folder that has the executable as lib/libadit.so. */
    public static void main(String[] arguments) {
        try {
            ServiceTest android15 = new ServiceTest(Path.of(arguments[0]), 35);
            android15.itMinesOnlyAfterStartAndUnderANotification();
            android15.itPausesOffTheChargerAndLetsThePhoneSleep();
            android15.itPausesForAHotBattery();
            android15.itPausesWhenAndroidCallsThePhoneHot();
            android15.itPausesWhenItsNotificationIsHidden();
            android15.itPausesWhenTheReportsStop();
            android15.aKilledMinerIsReportedWithItsRemedyAndStaysIdle();
            android15.aKilledAppSaysSoAtItsNextStart();
            android15.itMinesOnWithoutTheActivityUntilStopIsPressed();

            ServiceTest android7 = new ServiceTest(Path.of(arguments[0]), 24);
            android7.itMinesOnlyAfterStartAndUnderANotification();
            android7.itMinesOnWithoutTheActivityUntilStopIsPressed();
            android7.aTestEndsAtAHotBatteryAndItsReportWaitsForTheUser();
            android7.aMinerThatCannotStartIsQuoted();
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private void awaitMining() throws Exception {
        phone.awaitText("H/s. Mining on " + pool.url());
        int before = pool.shares.get();
        phone.await("shares come", () -> pool.shares.get() > before);
        phone.await("the phone is kept awake", () -> phone.service.powerManager.isAwake);
        check(phone.notification().button.title.equals("Stop"), "the notification has Stop");
    }

    /** The miner's own count is looked at too, since a busy machine can hold shares back. */
    private void awaitQuiet() throws Exception {
        awaitQuiet(Phone.link());
    }

    private void awaitQuiet(String link) throws Exception {
        phone.await("it does no more work", () -> {
            int before = pool.shares.get();
            Thread.sleep(1000);
            return pool.shares.get() == before && Phone.ask(link, "api/status", null, true)
                    .contains("\"hashes_per_second\":0.0,\"hashes\"");
        });
    }

    private static ProcessHandle miner() {
        return ProcessHandle.current().children().findFirst().orElseThrow();
    }

    private void awaitEnd() throws Exception {
        phone.await("the service stops", () -> phone.service.isStopped);
        Phone.onMainThread(phone.service::onDestroy);
        check(phone.notification() == null && !phone.service.powerManager.isAwake, "it leaves nothing behind");
        phone.await("the miner ends", () -> ProcessHandle.current().children().count() == 0);
    }

    private void itMinesOnlyAfterStartAndUnderANotification() throws Exception {
        phone.press("{'action':'add_pool','url':'" + pool.url() + "','user':'worker','password':'hunter22'}");
        phone.awaitText("until you press Start");
        check(pool.connections.get() == 0 && !phone.service.powerManager.isAwake, "it is idle");
        check(Phone.ask(Phone.link(), "api/status", null, false).startsWith("401"), "other apps can read nothing");
        String status = Phone.ask(Phone.link(), "api/status", null, true);
        check(status.contains("\"charge_percent\":80.0,\"is_plugged\":true,\"celsius\":30.0"), "it shows the battery");
        check(status.contains("\"task\":\"idle\""), "the miner is idle too");
        phone.press(START);
        awaitMining();
        String stat = Files.readString(Path.of("/proc/" + miner().pid() + "/stat"));
        check(Integer.parseInt(stat.split(" ")[18]) > 0, "the miner gives way to other apps");
    }

    private void itPausesOffTheChargerAndLetsThePhoneSleep() throws Exception {
        phone.setBattery(false, 30);
        phone.awaitText("the charger is not plugged in");
        phone.await("the phone may sleep", () -> !phone.service.powerManager.isAwake);
        awaitQuiet();
        phone.setBattery(true, 30);
        check(phone.service.powerManager.isAwake, "the charger keeps the phone awake for the miner");
        awaitMining();
    }

    private void itPausesForAHotBattery() throws Exception {
        phone.setBattery(true, 45);
        phone.awaitText("Paused, because it is too hot");
        awaitQuiet();
        phone.setBattery(true, 30);
        awaitMining();
    }

    private void itPausesWhenAndroidCallsThePhoneHot() throws Exception {
        phone.service.powerManager.thermalStatus = 3;
        phone.awaitText("Paused, because Android says that the phone is too hot");
        awaitQuiet();
        phone.service.powerManager.thermalStatus = 0;
        awaitMining();
    }

    private void itPausesWhenItsNotificationIsHidden() throws Exception {
        phone.service.notifications.isAllowed = false;
        phone.awaitText("may not show its notification");
        phone.service.notifications.isAllowed = true;
        awaitMining();
        phone.service.notifications.channels.get("Mining").importance = 0;
        phone.awaitText("may not show its notification");
        awaitQuiet();
        phone.service.notifications.channels.get("Mining").importance = 2;
        awaitMining();
    }

    /** The service's thread is held up, as when Android freezes the app but not its child. */
    private void itPausesWhenTheReportsStop() throws Exception {
        String link = Phone.link();
        Phone.onMainThread(() -> {
            try {
                phone.await("it pauses", () -> Phone.ask(link, "healthz", null, true).contains("stopped reporting"));
                awaitQuiet(link);
            } catch (Exception error) {
                throw new AssertionError(error);
            }
        });
        awaitMining();
    }

    private void aKilledMinerIsReportedWithItsRemedyAndStaysIdle() throws Exception {
        miner().destroyForcibly();
        awaitEnd();
        check(Phone.message().contains("Disable child process restrictions"), "the activity gives the remedy");
        String notice = phone.service.notifications.shown.get(Notices.FAILURE_ID).text;
        check(notice.startsWith("Android has ended the miner"), "a notification says so");

        int connections = pool.connections.get();
        phone = new Phone(libraries, home);
        phone.awaitText("until you press Start");
        check(pool.connections.get() == connections && Phone.message().equals("null"), "it is idle again");
        // The pool is still there.
        phone.press(START);
        awaitMining();
    }

    /** A killed app leaves its files as they are at that moment. */
    private void aKilledAppSaysSoAtItsNextStart() throws Exception {
        File leftBehind = Files.createTempDirectory(home.toPath().getParent(), "home").toFile();
        ProcessBuilder copy = new ProcessBuilder("cp", "-r", "busy", ".config", leftBehind.getPath()).directory(home);
        check(copy.start().waitFor() == 0, "cp works");
        phone.tell(MinerService.STOP);
        phone.awaitText("until you press Start");
        phone.tell(MinerService.STOP);
        awaitEnd();

        phone = new Phone(libraries, leftBehind);
        check(Phone.message().startsWith("The app was ended"), "it tells of the kill");
        phone.press(START);
        awaitMining();
        check(Phone.message().equals("null"), "new work takes the message away");
    }

    private void itMinesOnWithoutTheActivityUntilStopIsPressed() throws Exception {
        Phone.onMainThread(() -> Screen.viewer = null);
        phone.tell(MinerService.LEAVE);
        awaitMining();
        check(!phone.service.isStopped, "the service goes on");
        phone.tell(phone.notification().button.intent.intent.getAction());
        awaitEnd();
        check(phone.service.notifications.shown.isEmpty(), "a stop is no failure");
    }

    /** Android 7 has no thermal status. */
    private void aTestEndsAtAHotBatteryAndItsReportWaitsForTheUser() throws Exception {
        phone = new Phone(libraries, home);
        phone.awaitText("until you press Start");
        phone.await("the battery is known", () -> Phone.ask(Phone.link(), "api/status", null, true).contains("80.0"));
        phone.press("{'action':'run','tool':'compare'}");
        phone.awaitText("Checking each device");
        Phone.onMainThread(() -> {
            check(Screen.isTesting, "the screen is kept on");
            Screen.viewer = null;
        });
        phone.tell(MinerService.LEAVE);
        phone.setBattery(true, 45);
        phone.awaitText("until you press Start");
        check(Phone.ask(Phone.link(), "api/status", null, true).contains("the battery is too hot"), "the report says why");
        phone.tell(MinerService.STOP);
        awaitEnd();
    }

    private void aMinerThatCannotStartIsQuoted() throws Exception {
        Files.writeString(home.toPath().resolve(".config/adit/adit.conf"), "{ broken");
        phone = new Phone(libraries, home);
        awaitEnd();
        check(Phone.message().contains("code 2") && Phone.message().contains("adit.conf"), "it quotes the miner");
    }
}
