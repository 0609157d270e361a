package adit.miner;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicInteger;

/** A Stratum pool on loopback that gives one job and accepts every share. */
final class MockPool extends Thread {
    private static final String JOB = "{'id':null,'method':'mining.set_difficulty','params':[0.002]}\n"
            + "{'id':null,'method':'mining.notify','params':['1','" + "01020304".repeat(8)
            + "','00','',[],'20000000','1a010ccd','52c7b81a',true]}";

    final AtomicInteger connections = new AtomicInteger();
    final AtomicInteger shares = new AtomicInteger();
    private final ServerSocket listener = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"));

    MockPool() throws IOException {
        setDaemon(true);
    }

    String url() {
        return "127.0.0.1:" + listener.getLocalPort();
    }

    @Override
    public void run() {
        while (true) {
            try (Socket socket = listener.accept()) {
                connections.incrementAndGet();
                serve(socket);
            } catch (IOException left) {
                // The miner was killed.
            }
        }
    }

    private void serve(Socket socket) throws IOException {
        BufferedReader lines = new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8));
        PrintStream out = new PrintStream(socket.getOutputStream(), true, StandardCharsets.UTF_8);
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            String id = line.replaceAll(".*\"id\":(\\d+).*", "$1");
            String reply = "{'id':" + id + ",'result':" + (line.contains("subscribe") ? "[[],'aa',4]" : "true") + "}";
            out.println((line.contains("authorize") ? reply + "\n" + JOB : reply).replace('\'', '"'));
            shares.addAndGet(line.contains("submit") ? 1 : 0);
        }
    }
}
