import actstore.AccessToken;
import actstore.ActstoreException;
import actstore.Query;
import actstore.RecordStream;
import actstore.Result;
import actstore.Store;
import actstore.UnfinishedException;
import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/** Plays the file that it is given, as the README beside cases.json describes. */
public final class CasesTest {
    private static final Set<String> CASE_MEMBERS =
            Set.of("name", "only", "settings", "empty", "steps");
    private static final Set<String> STEP_MEMBERS = Set.of("call", "expect", "meanwhile", "cancel",
            "ns", "query", "record", "flags", "id", "part", "wait_ms", "take", "resume", "format",
            "count", "settings", "token", "path", "body", "what");

    private final String connection;
    private final Map<String, String> settings = new HashMap<>();
    private final StringBuffer logged = new StringBuffer();
    private Store store;
    private String token;
    private boolean cancelling;

    private CasesTest(String connection) {
        this.connection = connection;
    }

    public static void main(String[] arguments) throws Exception {
        Support.start(arguments[0]);
        int played = 0;
        int failed = 0;
        for (String backend : List.of("sqlite", "cosmos")) {
            for (JsonElement element : Support.cases.getAsJsonArray("cases")) {
                JsonObject each = element.getAsJsonObject();
                Support.expect(CASE_MEMBERS.containsAll(each.keySet()), each.keySet());
                if (!text(each, "only", backend).equals(backend)) {
                    continue;
                }
                String name = "case" + played++;
                try {
                    new CasesTest(backend.equals("sqlite") ? name + ".db" : Support.connection())
                            .playCase(each, name);
                } catch (AssertionError | Exception failure) {
                    System.err.println("FAILED on " + backend + ": " + each.get("name"));
                    failure.printStackTrace();
                    failed++;
                }
                Support.outage("none");
            }
        }
        System.out.println(played + " cases played, " + failed + " failed");
        Support.expect(played > 0 && failed == 0, failed);
    }

    private static String text(JsonObject object, String name, String otherwise) {
        JsonElement value = object.get(name);
        return value == null ? otherwise : value.isJsonNull() ? null : value.getAsString();
    }

    private static Map<String, JsonElement> members(JsonObject object, String name) {
        return object.has(name) ? object.getAsJsonObject(name).asMap() : Map.of();
    }

    private static String upper(String name) {
        return name.toUpperCase(Locale.ROOT);
    }

    private void playCase(JsonObject each, String database) throws Exception {
        for (JsonObject holder : List.of(Support.cases, each)) {
            members(holder, "settings").forEach((key, value) ->
                    settings.put(key, value.getAsString()));
        }
        settings.put("database", database);
        reopen(new JsonObject());
        try {
            await(store.init());
            if (!text(each, "empty", "false").equals("true")) {
                for (JsonElement record : Support.cases.getAsJsonArray("records")) {
                    await(store.put(Support.recordOf(record.getAsJsonObject())));
                }
            }
            for (JsonElement step : each.getAsJsonArray("steps")) {
                play(step.getAsJsonObject());
            }
        } finally {
            store.cancelAll();
            store.close();
        }
    }

    private void play(JsonObject step) throws Exception {
        Support.expect(STEP_MEMBERS.containsAll(step.keySet()), step);
        FutureTask<Void> meanwhile = new FutureTask<>(() -> {
            if (step.has("meanwhile")) {
                Thread.sleep(50);
                play(step.getAsJsonObject("meanwhile"));
            }
            return null;
        });
        new Thread(meanwhile).start();
        JsonObject answer = new Gson().toJsonTree(outcome(step)).getAsJsonObject();
        meanwhile.get();
        Map<String, JsonElement> expected = members(step, "expect");
        String where = step + " gave " + answer;
        Support.expect(expected.containsKey("error") || !answer.has("error"), where);
        expected.forEach((name, value) -> {
            JsonElement actual = answer.get(name);
            Support.expect(actual != null, where);
            if (Set.of("message", "text", "logged").contains(name)) {
                Support.expect(actual.getAsString().contains(value.getAsString()), where);
            } else if (name.equals("json")) {
                Support.expect(value.getAsJsonObject().entrySet().stream().allMatch(member ->
                        member.getValue().equals(actual.getAsJsonObject().get(member.getKey()))),
                        where);
            } else {
                Support.expect(value.equals(actual), where);
            }
        });
    }

    private Map<String, Object> outcome(JsonObject step) throws Exception {
        cancelling = step.has("cancel");
        try {
            return call(step, text(step, "ns", "orchard"));
        } catch (CancellationException cancelled) {
            return Map.of("error", "cancelled");
        } catch (ActstoreException error) {
            return Map.of("error", error.status(), "retriable", error.isRetriable(),
                    "message", error.getMessage());
        }
    }

    /** A step that is to be cancelled goes on to its next future if this one ends in time. */
    private Result await(CompletableFuture<Result> future) throws Exception {
        if (cancelling) {
            Thread.sleep(50);
            future.cancel(false);
        }
        try {
            return future.get(60, TimeUnit.SECONDS);
        } catch (ExecutionException failure) {
            throw (Exception) failure.getCause();
        }
    }

    /** Only an exception counts as unfinished, since that is what a program cannot overlook. */
    private Map<String, Object> search(CompletableFuture<Result> future,
            Function<Result, Map<String, Object>> describe) throws Exception {
        Map<String, Object> answer = new HashMap<>(Map.of("unfinished", false));
        try {
            answer.putAll(describe.apply(await(future)));
        } catch (UnfinishedException unfinished) {
            answer.putAll(describe.apply(unfinished.partial()));
            answer.put("unfinished", true);
        }
        return answer;
    }

    private Map<String, Object> call(JsonObject step, String ns) throws Exception {
        String id = step.has("id") ? Support.idOf(step.get("id")) : null;
        switch (step.get("call").getAsString()) {
            case "init":
                return Map.of("object",
                        JsonParser.parseString(await(store.init()).json()).isJsonObject());
            case "put":
                return Map.of("stored", await(put(step)).count() > 0);
            case "get":
                return Map.of("json", Support.parse(await(store.get(ns, id,
                        Store.Part.valueOf(upper(text(step, "part", "record"))),
                        Duration.ofMillis(Long.parseLong(text(step, "wait_ms", "0"))))).json()));
            case "delete":
                await(store.delete(ns, id));
                return Map.of();
            case "list":
                return search(store.list(queryOf(step, ns)), CasesTest::describePage);
            case "pages":
                return pages(queryOf(step, ns));
            case "list_all":
                try (RecordStream all = store.listAll(queryOf(step, ns))) {
                    return Map.of("ids", Support.numbersOf(all));
                }
            case "count":
                return search(store.count(queryOf(step, ns)), n -> Map.of("count", n.count()));
            case "stats":
                return search(store.stats(queryOf(step, ns)), CasesTest::describeRows);
            case "tree":
                return search(store.tree(ns, id), tree ->
                        Map.of("tree", shape(Support.parse(tree.json()))));
            case "export":
                try (RecordStream all = ns == null ? store.export() : store.export(ns)) {
                    return Map.of("ids", Support.numbersOf(all).stream().sorted().toArray());
                }
            case "follow":
                return follow(queryOf(step, ns), step.has("resume"), step.get("take").getAsInt());
            case "metrics":
                return Map.of("text", await(store.metrics(
                        Store.MetricsFormat.valueOf(upper(text(step, "format", ""))))).json());
            case "burst":
                return burst(step.get("count").getAsInt());
            case "reopen":
                store.close();
                reopen(step);
                return Map.of();
            case "log":
                String wanted = members(step, "expect").get("logged").getAsString();
                Support.eventually(() -> logged.indexOf(wanted) >= 0);
                return Map.of("logged", logged.toString());
            case "sim":
                Support.control(step.get("path").getAsString(), step.get("body").toString());
                return Map.of();
            case "close":
                store.close();
                return Map.of();
            case "drop":
                builder(connection).open();
                return Map.of("warned", Support.eventually(() -> {
                    System.gc();
                    return logged.indexOf("WARNING a store was dropped") >= 0;
                }));
            case "wrong_type":
                return wrongType(step.get("what").getAsString());
            default:
                throw new AssertionError("unknown call: " + step);
        }
    }

    private static Query queryOf(JsonObject step, String ns) {
        Query query = Query.of(ns);
        for (Map.Entry<String, JsonElement> term : members(step, "query").entrySet()) {
            query = with(query, term.getKey(), term.getValue());
        }
        return query;
    }

    private static Query with(Query query, String key, JsonElement value) {
        if (value.isJsonObject()) {
            Instant at = Instant.ofEpochMilli(value.getAsJsonObject().get("instant").getAsLong());
            return key.equals("since") ? query.since(at) : query.upto(at);
        }
        String text = value.isJsonNull() ? null : value.getAsString();
        switch (key) {
            case "name":
                return query.name(text);
            case "package":
                return query.inPackage(text);
            case "cause":
                return query.cause(Support.idOf(value));
            case "grep":
                return query.grep(text);
            case "status":
                return query.status(Query.Status.valueOf(upper(text)));
            case "skip":
                return query.skip(value.getAsInt());
            case "limit":
                return query.limit(value.getAsInt());
            case "docs":
                return query.form(text.equals("stored") ? Query.Form.STORED
                        : value.getAsBoolean() ? Query.Form.EXTENDED : Query.Form.SUMMARY);
            case "max_bytes":
                return query.maxBytes(value.getAsLong());
            default:
                return query.set(key, text);
        }
    }

    private CompletableFuture<Result> put(JsonObject step) {
        JsonArray flags = step.has("flags") ? step.getAsJsonArray("flags") : new JsonArray();
        return store.put(Support.recordOf(step.getAsJsonObject("record")), flags.asList().stream()
                .map(flag -> Store.PutFlag.valueOf(upper(flag.getAsString())))
                .toArray(Store.PutFlag[]::new));
    }

    private static Map<String, Object> describePage(Result page) {
        return Map.of("ids", Support.numbersOf(page.items()),
                "whole", page.count() > 0 && Support.parse(page.items().get(0)).has("logs"),
                "cursor", page.cursor().isPresent(),
                "source", page.source().name().toLowerCase(Locale.ROOT),
                "reason", page.reason(),
                "charged", page.charge() > 0);
    }

    private static Map<String, Object> describeRows(Result stats) {
        return Map.of("rows", stats.items().stream().map(Support::parse)
                .sorted(Comparator.comparing(row -> row.get("name").getAsString()))
                .map(row -> List.of(row.get("name"), row.get("count"), row.get("failures")))
                .toArray());
    }

    private static String shape(JsonObject member) {
        StringJoiner children = new StringJoiner(" ", "(", ")").setEmptyValue("");
        if (member.has("children")) {
            member.getAsJsonArray("children").forEach(child ->
                    children.add(shape(child.getAsJsonObject())));
        }
        return Support.numberOf(member) + children.toString();
    }

    private Map<String, Object> pages(Query query) {
        List<Integer> ids = new ArrayList<>();
        List<Long> sizes = new ArrayList<>();
        for (Result page : store.pages(query)) {
            ids.addAll(Support.numbersOf(page.items()));
            sizes.add(page.count());
        }
        sizes.removeIf(size -> size == 0);
        return Map.of("ids", ids, "sizes", sizes);
    }

    private Map<String, Object> follow(Query query, boolean resume, int take) throws Exception {
        List<Integer> ids = new ArrayList<>();
        Duration interval = Duration.ofMillis(cancelling ? 1000 : 20);
        try (RecordStream follower = store.follow(query, resume ? token : null, interval)) {
            Result batch;
            do {
                batch = await(follower.nextBatch());
                ids.addAll(Support.numbersOf(batch.items()));
            } while (ids.size() < take || batch.more() != Result.More.NO);
            token = follower.token();
        }
        return Map.of("ids", ids.subList(0, take));
    }

    private Map<String, Object> burst(int count) {
        List<CompletableFuture<Result>> puts = new ArrayList<>();
        for (int number = 0; number < count; number++) {
            puts.add(store.put(Support.numbered(1000 + number)));
        }
        return Map.of("stored", puts.stream().mapToLong(put -> put.join().count()).sum());
    }

    private Store.Builder builder(String where) {
        return Store.builder(where).set(settings)
                .log((level, message) -> logged.append(level + " " + message + "\n"));
    }

    private void reopen(JsonObject step) {
        Store.Builder builder = step.has("token") ? builder(Support.keyless()).token(() ->
                new AccessToken(text(step, "token", null), Instant.now().plusSeconds(3600)))
                : builder(connection);
        members(step, "settings").forEach((key, value) -> builder.set(key, value.getAsString()));
        store = builder.open();
    }

    private Map<String, Object> wrongType(String what) {
        if (Set.of("number_id", "object_filter", "number_record").contains(what)) {
            return Map.of("error", "type"); // the compiler refuses these
        }
        Runnable mistake = Map.<String, Runnable>of(
                "null_connection", () -> Store.open(null),
                "null_namespace", () -> store.list(Query.of(null))).get(what);
        Support.expect(mistake != null, what);
        try {
            mistake.run();
            return Map.of();
        } catch (NullPointerException refusal) {
            return Map.of("error", "type");
        }
    }
}
