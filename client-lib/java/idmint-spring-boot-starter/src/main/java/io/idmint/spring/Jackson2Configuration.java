package io.idmint.spring;

import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.BeanProperty;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.ser.ContextualSerializer;
import com.fasterxml.jackson.databind.ser.DefaultSerializerProvider;
import com.fasterxml.jackson.databind.ser.std.NumberSerializer;
import com.fasterxml.jackson.databind.ser.std.NumberSerializers;
import com.fasterxml.jackson.databind.ser.std.StdDelegatingSerializer;
import com.fasterxml.jackson.databind.ser.std.StdScalarSerializer;
import com.fasterxml.jackson.databind.ser.std.ToStringSerializer;
import com.fasterxml.jackson.databind.util.StdConverter;
import java.io.IOException;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;

/** Applies {@link JsonIds} in Jackson 2. Boot adds every module that is a bean to its mapper. */
@ConditionalOnClass(SimpleModule.class)
@ConditionalOnProperty(name = JsonIds.PROPERTY, havingValue = "true")
class Jackson2Configuration {
    @Bean
    SimpleModule idMintJackson2Module() {
        return newModule();
    }

    @Bean
    static JsonConfiguration.Library<ObjectMapper> idMintJackson2Library() {
        return new JsonConfiguration.Library<>(ObjectMapper.class, Jackson2Configuration::withModule);
    }

    /** Binary formats and XML are left alone. Registering a module twice does nothing. */
    private static ObjectMapper withModule(ObjectMapper mapper) {
        if (JsonFactory.FORMAT_NAME_JSON.equals(mapper.getFactory().getFormatName())) {
            mapper.registerModule(newModule());
            ((DefaultSerializerProvider) mapper.getSerializerProvider()).flushCachedSerializers();
        }
        return mapper;
    }

    private static SimpleModule newModule() {
        return new SimpleModule("idmint")
                .addSerializer(
                        Long.class, new IdSerializer<>(Long.class, new NumberSerializers.LongSerializer(Long.class)))
                .addSerializer(
                        long.class, new IdSerializer<>(Long.class, new NumberSerializers.LongSerializer(Long.class)))
                .addSerializer(BigInteger.class, new IdSerializer<>(BigInteger.class, NumberSerializer.instance))
                .addSerializer(long[].class, new StdDelegatingSerializer(new Boxer()));
    }

    private static final class IdSerializer<T extends Number> extends StdScalarSerializer<T>
            implements ContextualSerializer {
        private static final long serialVersionUID = 1;

        private final transient JsonSerializer<? super T> asNumber;

        IdSerializer(Class<T> type, JsonSerializer<? super T> asNumber) {
            super(type);
            this.asNumber = asNumber;
        }

        @Override
        public JsonSerializer<?> createContextual(SerializerProvider provider, BeanProperty property) {
            JsonFormat.Shape shape =
                    findFormatOverrides(provider, property, handledType()).getShape();
            if (shape.isNumeric()) {
                return asNumber;
            }
            boolean isId = property != null
                    && !property.getType().isMapLikeType()
                    && JsonIds.isId(property.getName(), property.getAnnotation(IdMintId.class));
            return isId || shape == JsonFormat.Shape.STRING ? ToStringSerializer.instance : this;
        }

        @Override
        public void serialize(T value, JsonGenerator json, SerializerProvider provider) throws IOException {
            if (JsonIds.isSafeInJavaScript(value)) {
                json.writeNumber(value.longValue());
            } else {
                json.writeString(value.toString());
            }
        }
    }

    /** Jackson writes a long[] without asking the serializer of long. */
    private static final class Boxer extends StdConverter<long[], List<Long>> {
        @Override
        public List<Long> convert(long[] values) {
            return Arrays.stream(values).boxed().toList();
        }
    }
}
