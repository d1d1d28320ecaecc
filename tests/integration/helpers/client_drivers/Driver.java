import static java.nio.charset.StandardCharsets.UTF_8;

import io.idmint.IdMint;
import io.idmint.IdSource;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigInteger;
import java.time.Duration;
import java.util.StringJoiner;
import java.util.UUID;

/** Drives the Java client, as test_client_scenarios.py describes. */
final class Driver {
    private IdSource ids;

    private Driver() {}

    public static void main(String[] arguments) throws IOException {
        Driver driver = new Driver();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        PrintStream out = new PrintStream(System.out, true, "UTF-8");
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            String[] words = line.split(" ", 3);
            try {
                out.println(driver.obey(words[0], Integer.parseInt(words[1]), words.length > 2 ? words[2] : null));
            } catch (IdMint.Failure failure) {
                out.println("error " + failure.code() + (failure.isTransient() ? " 1 " : " 0 ") + failure.getMessage());
            } catch (IllegalArgumentException refused) { // The released class reports a name that is too long so.
                out.println("error " + IdMint.Failure.INVALID + " 0 " + refused.getMessage());
            }
        }
    }

    private String obey(String verb, int number, String rest) {
        StringJoiner answer = new StringJoiner(" ").add("ok");
        if ("open".equals(verb)) {
            if (ids != null) {
                ids.close();
            }
            ids = IdMint.builder(rest).timeout(Duration.ofMillis(number)).build();
        } else if ("batch".equals(verb)) {
            for (long id : ids.nextIds(number)) {
                answer.add(Long.toString(id));
            }
        } else {
            for (int i = 0; i < number; i++) {
                answer.add(callOnce(verb, rest));
            }
        }
        return answer.toString();
    }

    private String callOnce(String verb, String argument) {
        switch (verb) {
            case "next":
                return Long.toString(argument == null ? ids.nextId() : ids.nextId(argument));
            case "text":
                return argument == null ? ids.nextText() : ids.nextText(argument);
            case "uuid":
                return ids.nextUuid().toString();
            case "to-text":
                // A number past 63 bits is passed on as the negative one with the same bits.
                return argument.lastIndexOf('-') > 0
                        ? ids.toText(UUID.fromString(argument))
                        : ids.toText(new BigInteger(argument).longValue());
            case "from-text":
                return Long.toString(ids.fromText(argument == null ? "" : argument));
            case "uuid-from-text":
                return ids.uuidFromText(argument == null ? "" : argument).toString();
            default:
                throw new AssertionError("unknown verb " + verb);
        }
    }
}
