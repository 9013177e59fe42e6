import actstore.ActstoreException;
import actstore.Query;
import actstore.RecordStream;
import actstore.Store;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.CompletionException;

/** Stores an activation, reads it back in three ways, and meets an error. */
public final class Example {
    private Example() {
    }

    public static void main(String[] arguments) {
        String id = UUID.randomUUID().toString().replace("-", "");
        long now = System.currentTimeMillis();
        String activation = ("{'namespace':'guest','name':'hello','subject':'guest',"
                + "'version':'0.0.1','activationId':'" + id + "','start':" + (now - 40)
                + ",'end':" + now + ",'publish':false,'logs':[],'annotations':[],"
                + "'response':{'statusCode':0,'result':{'greeting':'Hello'}}}").replace('\'', '"');
        Query recent = Query.of("guest").since(Duration.ofMinutes(15));

        try (Store store = Store.open(":memory:")) {
            store.put(activation)
                .thenCompose(stored -> store.get("guest", id, Store.Part.RESULT))
                .thenAccept(result -> System.out.println("result: " + result.json()))
                .join();
            store.pages(recent).forEach(page -> System.out.println("listed: " + page.json()));
            try (RecordStream follower = store.follow(recent)) {
                System.out.println("followed: " + follower.iterator().next());
            }
            store.delete("guest", id).join();
            System.out.println("left: " + store.count(recent).join().count());
            store.get("guest", id).join();
        } catch (CompletionException failure) {
            ActstoreException error = (ActstoreException) failure.getCause();
            System.out.println(error.status() + ": " + error.getMessage());
        }
    }
}
