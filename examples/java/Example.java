import actstore.ActivationStore;
import actstore.ActstoreException;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletionException;

/** Stores an activation, reads it back, and meets an error. */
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

        try (ActivationStore store = new ActivationStore(":memory:", Map.of())) {
            store.store(activation)
                .thenCompose(stored -> store.get("guest", id))
                .thenAccept(record -> System.out.println("record: " + record))
                .join();
            System.out.println("listed: "
                    + store.listActivationsInNamespace("guest", 0, 30, false, null, null).join());
            store.delete("guest", id).join();
            System.out.println("left: "
                    + store.countActivationsInNamespace("guest", null, 0, null, null).join());
            store.get("guest", id).join();
        } catch (CompletionException failure) {
            ActstoreException error = (ActstoreException) failure.getCause();
            System.out.println(error.status() + ": " + error.getMessage());
        }
    }
}
