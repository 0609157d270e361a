package adit.miner;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** The adit executable as a child process. docs/android.md lists the lines that pass between the two. */
final class MinerProcess {
    /** Its methods are called on a thread of this class. */
    interface Listener {
        void onLine(String word, String rest);

        void onExit(int code, String lastLogLine);
    }

    /** The log is read only for its last words, so a line that holds a whole block is cut off. */
    private static final int MAX_LOG_CHARS = 500;

    private final Process process;
    /** A child that has stopped reading holds up only this thread. */
    private final ExecutorService writer = Executors.newSingleThreadExecutor();
    private volatile String lastLogLine = "";

    /** The miner keeps its settings, its caches and its blocks under {@code home}. */
    MinerProcess(File program, File home) throws IOException {
        // The child would otherwise keep the raised priority of an app's main thread, and starve the screen.
        ProcessBuilder builder = new ProcessBuilder(program.getPath(), "--app", "--web", "0", "--cpu-priority", "1");
        builder.directory(home);
        builder.environment().put("HOME", home.getPath());
        builder.environment().put("TMPDIR", home.getPath());
        process = builder.start();
    }

    void listen(final Listener listener) {
        final Thread log = new Thread() {
            @Override
            public void run() {
                BufferedReader lines = linesOf(process.getErrorStream());
                for (String line = next(lines); line != null; line = next(lines)) {
                    lastLogLine = line.substring(0, Math.min(line.length(), MAX_LOG_CHARS));
                }
            }
        };
        log.start();
        new Thread() {
            @Override
            public void run() {
                BufferedReader lines = linesOf(process.getInputStream());
                for (String line = next(lines); line != null; line = next(lines)) {
                    String[] parts = line.split(" ", 2);
                    listener.onLine(parts[0], parts[parts.length - 1]);
                }
                try {
                    int code = process.waitFor();
                    log.join();
                    listener.onExit(code, lastLogLine);
                } catch (InterruptedException impossible) {
                    throw new AssertionError(impossible);
                }
            }
        }.start();
    }

    void send(final String line) {
        writer.execute(new Runnable() {
            @Override
            public void run() {
                try {
                    process.getOutputStream().write((line + "\n").getBytes(UTF_8));
                    process.getOutputStream().flush();
                } catch (IOException ended) {
                    // The listener hears of the child's end.
                }
            }
        });
    }

    /** With its input closed, the miner saves what it has found and ends. */
    void close() {
        writer.execute(new Runnable() {
            @Override
            public void run() {
                try {
                    process.getOutputStream().close();
                } catch (IOException ended) {
                    // That is what was wanted.
                }
            }
        });
        writer.shutdown();
    }

    private static BufferedReader linesOf(InputStream stream) {
        return new BufferedReader(new InputStreamReader(stream, UTF_8));
    }

    /** A pipe that has broken has no more lines. */
    private static String next(BufferedReader lines) {
        try {
            return lines.readLine();
        } catch (IOException broken) {
            return null;
        }
    }
}
