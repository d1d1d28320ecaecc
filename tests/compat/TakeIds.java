import io.idmint.IdMint;
import java.nio.file.Path;
import java.time.Duration;

/** Does what take_ids.c does, through the Java client. */
public final class TakeIds {
    public static void main(String[] arguments) {
        Path socket = Path.of(System.getenv("IDMINT_SOCKET"));
        Duration timeout = Duration.ofMillis(Long.parseLong(arguments[3]));
        try (IdMint ids = new IdMint(arguments[0], socket, timeout)) {
            for (int i = Integer.parseInt(arguments[2]); i > 0; i--) {
                System.out.println(arguments[1].equals("uuid") ? ids.nextUuid() : ids.nextId());
            }
        } catch (IdMint.Failure failure) {
            System.out.println("error " + failure.code + (failure.tryAgain ? " 1 " : " 0 ") + failure.getMessage());
        }
    }
}
