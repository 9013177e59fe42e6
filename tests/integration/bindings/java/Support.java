import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.gson.JsonPrimitive;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;

/** The records of cases.json, and cosmos-sim on a free port until the process ends. */
final class Support {
    private static final String KEY = "YWN0c3RvcmUtc2ltdWxhdG9yLXRlc3Qta2V5LTAwMDAw";

    static JsonObject cases;
    private static String endpoint;

    private Support() {
    }

    static void start(String casesFile) throws IOException {
        cases = parse(Files.readString(Path.of(casesFile)));
        Process simulator = new ProcessBuilder(System.getenv("COSMOS_SIM"), "--port", "0").start();
        Runtime.getRuntime().addShutdownHook(new Thread(simulator::destroy));
        endpoint = new BufferedReader(new InputStreamReader(simulator.getInputStream(),
                StandardCharsets.UTF_8)).readLine();
    }

    static String keyless() {
        return "AccountEndpoint=" + endpoint + ";";
    }

    static String connection() {
        return keyless() + "AccountKey=" + KEY + ";";
    }

    static void control(String path, String body) throws IOException {
        HttpURLConnection http = (HttpURLConnection) URI.create(endpoint + "_sim/" + path).toURL()
                .openConnection(Proxy.NO_PROXY);
        http.setDoOutput(true);
        http.setRequestProperty("Connection", "close");
        http.getOutputStream().write(body.getBytes(StandardCharsets.UTF_8));
        http.getInputStream().readAllBytes();
    }

    static void outage(String kind) throws IOException {
        for (String container : List.of("activations", "activations_query")) {
            control("controls/" + container, "{\"outage\":\"" + kind + "\"}");
        }
    }

    static void expect(boolean holds, Object shown) {
        if (!holds) {
            throw new AssertionError(shown);
        }
    }

    static void expectEqual(Object expected, Object actual) {
        expect(expected.equals(actual), "expected " + expected + ", but got " + actual);
    }

    /** Gives whether the condition came to hold within ten seconds. */
    static boolean eventually(BooleanSupplier condition) throws InterruptedException {
        for (int tries = 0; tries < 1000 && !condition.getAsBoolean(); tries++) {
            Thread.sleep(10);
        }
        return condition.getAsBoolean();
    }

    static JsonObject parse(String json) {
        return JsonParser.parseString(json).getAsJsonObject();
    }

    static String idOf(int number) {
        return String.format("%032x", number);
    }

    static String idOf(JsonElement id) {
        return id.getAsJsonPrimitive().isNumber() ? idOf(id.getAsInt()) : id.getAsString();
    }

    static int numberOf(JsonObject record) {
        return Integer.parseInt(record.get("activationId").getAsString(), 16);
    }

    static List<Integer> numbersOf(Iterable<String> records) {
        List<Integer> numbers = new ArrayList<>();
        records.forEach(record -> numbers.add(numberOf(parse(record))));
        return numbers;
    }

    static String recordOf(JsonObject members) {
        JsonObject record = cases.getAsJsonObject("template").deepCopy();
        members.asMap().forEach((key, value) -> record.add(key,
                key.equals("activationId") || key.equals("cause")
                        ? new JsonPrimitive(idOf(value)) : value));
        return record.toString();
    }

    static String numbered(int number) {
        long start = 1_700_000_000_000L + number;
        return recordOf(parse("{activationId:" + number + ",start:" + start + ",end:" + (start + 40)
                + "}"));
    }
}
