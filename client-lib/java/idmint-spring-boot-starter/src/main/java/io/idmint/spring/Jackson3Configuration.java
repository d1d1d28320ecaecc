package io.idmint.spring;

import com.fasterxml.jackson.annotation.JsonFormat;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.BeanProperty;
import tools.jackson.databind.ObjectMapper;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;
import tools.jackson.databind.ser.jdk.NumberSerializer;
import tools.jackson.databind.ser.jdk.NumberSerializers;
import tools.jackson.databind.ser.std.StdDelegatingSerializer;
import tools.jackson.databind.ser.std.StdScalarSerializer;
import tools.jackson.databind.ser.std.ToStringSerializer;
import tools.jackson.databind.util.StdConverter;

/** Applies {@link JsonIds} in Jackson 3. Boot adds every module that is a bean to its mapper. */
@ConditionalOnClass(SimpleModule.class)
@ConditionalOnProperty(name = JsonIds.PROPERTY, havingValue = "true")
class Jackson3Configuration {
    private static final String NAME = "idmint";

    @Bean
    SimpleModule idMintJackson3Module() {
        return newModule();
    }

    @Bean
    static JsonConfiguration.Library<ObjectMapper> idMintJackson3Library() {
        return new JsonConfiguration.Library<>(ObjectMapper.class, Jackson3Configuration::withModule);
    }

    /** Binary formats and XML are left alone. */
    private static ObjectMapper withModule(ObjectMapper mapper) {
        boolean hasModule = mapper.registeredModules().stream().anyMatch(module -> NAME.equals(module.getModuleName()));
        return mapper instanceof JsonMapper json && !hasModule
                ? json.rebuild().addModule(newModule()).build()
                : mapper;
    }

    private static SimpleModule newModule() {
        return new SimpleModule(NAME)
                .addSerializer(
                        Long.class, new IdSerializer<>(Long.class, new NumberSerializers.LongSerializer(Long.class)))
                .addSerializer(
                        long.class, new IdSerializer<>(Long.class, new NumberSerializers.LongSerializer(Long.class)))
                .addSerializer(BigInteger.class, new IdSerializer<>(BigInteger.class, NumberSerializer.instance))
                .addSerializer(long[].class, new StdDelegatingSerializer(new Boxer()));
    }

    private static final class IdSerializer<T extends Number> extends StdScalarSerializer<T> {
        private final ValueSerializer<? super T> asNumber;

        IdSerializer(Class<T> type, ValueSerializer<? super T> asNumber) {
            super(type);
            this.asNumber = asNumber;
        }

        @Override
        public ValueSerializer<?> createContextual(SerializationContext context, BeanProperty property) {
            JsonFormat.Shape shape =
                    findFormatOverrides(context, property, handledType()).getShape();
            if (shape.isNumeric()) {
                return asNumber;
            }
            boolean isId = property != null
                    && !property.getType().isMapLikeType()
                    && JsonIds.isId(property.getName(), property.getAnnotation(IdMintId.class));
            return isId || shape == JsonFormat.Shape.STRING ? ToStringSerializer.instance : this;
        }

        @Override
        public void serialize(T value, JsonGenerator json, SerializationContext context) {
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
