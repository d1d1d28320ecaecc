package io.idmint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.idmint.IdMint.Failure;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** One frame from the daemon. */
final class Reply {
    static final int OK = 0;
    private static final int TRY_AGAIN = 1;
    private static final int DEVELOPMENT = 2;

    final int code;
    final long requestSentAt;

    private final int flags;
    private final ByteBuffer body;

    Reply(int code, int flags, ByteBuffer body, long requestSentAt) {
        this.code = code;
        this.flags = flags;
        this.body = body;
        this.requestSentAt = requestSentAt;
    }

    boolean isFromDevelopmentDaemon() {
        return (flags & DEVELOPMENT) != 0;
    }

    /** Returns the body of a success, and throws a refusal. */
    ByteBuffer body() {
        if (code != OK) {
            throw new Failure(
                    code,
                    (flags & TRY_AGAIN) != 0,
                    Text.printable(UTF_8.decode(body).toString()));
        }
        return body;
    }

    static ByteBuffer littleEndian(int bytes) {
        return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }
}
