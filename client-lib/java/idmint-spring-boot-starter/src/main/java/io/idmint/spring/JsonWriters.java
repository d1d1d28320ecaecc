package io.idmint.spring;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.http.MediaType;
import org.springframework.http.codec.CodecConfigurer;
import org.springframework.http.codec.EncoderHttpMessageWriter;
import org.springframework.http.codec.ServerSentEventHttpMessageWriter;
import org.springframework.messaging.converter.CompositeMessageConverter;
import org.springframework.util.ClassUtils;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/** Finds the converters and encoders with which a bean of Spring writes replies and messages. */
final class JsonWriters {
    private static final boolean HAS_WEB = isPresent("org.springframework.http.codec.CodecConfigurer");
    private static final boolean HAS_MVC =
            isPresent("jakarta.servlet.Servlet") && isPresent("org.springframework.web.servlet.DispatcherServlet");
    private static final boolean HAS_MESSAGING = isPresent("org.springframework.messaging.Message");

    private JsonWriters() {}

    static List<?> of(Object bean) {
        // Exception handlers and router functions share the adapter's converters.
        if (HAS_MVC && bean instanceof RequestMappingHandlerAdapter adapter) {
            return adapter.getMessageConverters();
        }
        if (HAS_WEB && bean instanceof CodecConfigurer codecs) {
            return codecs.getWriters().stream().flatMap(JsonWriters::encoderOf).toList();
        }
        if (HAS_MESSAGING && bean instanceof CompositeMessageConverter converters) {
            return converters.getConverters();
        }
        return List.of();
    }

    /** Returns the converter with which Spring MVC writes an ordinary object as JSON, if the bean has that. */
    static Optional<?> forControllers(Object bean) {
        if (HAS_MVC && bean instanceof RequestMappingHandlerAdapter adapter) {
            return adapter.getMessageConverters().stream()
                    .filter(converter -> converter.canWrite(Reply.class, MediaType.APPLICATION_JSON))
                    .findFirst();
        }
        return Optional.empty();
    }

    private static Stream<?> encoderOf(Object writer) {
        if (writer instanceof ServerSentEventHttpMessageWriter events) {
            return Stream.ofNullable(events.getEncoder());
        }
        return writer instanceof EncoderHttpMessageWriter<?> body ? Stream.of(body.getEncoder()) : Stream.empty();
    }

    private static boolean isPresent(String type) {
        return ClassUtils.isPresent(type, JsonWriters.class.getClassLoader());
    }

    /** It stands for whatever a controller returns. */
    private record Reply(long id) {}
}
